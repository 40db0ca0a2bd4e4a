package rehearse

import (
	"cmp"
	"context"
	"log/slog"
)

func logOf(s Sources) *slog.Logger { return cmp.Or(s.Log, slog.Default()) }

// withPrints shows what a skill's program prints, such as a traceback, wherever warnings are shown.
type withPrints struct{ slog.Handler }

func (h withPrints) Enabled(ctx context.Context, level slog.Level) bool {
	if level == slog.LevelInfo {
		level = slog.LevelWarn
	}
	return h.Handler.Enabled(ctx, level)
}

func (h withPrints) WithAttrs(attrs []slog.Attr) slog.Handler {
	return withPrints{h.Handler.WithAttrs(attrs)}
}
