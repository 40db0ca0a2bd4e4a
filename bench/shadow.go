package main

import (
	"context"
	"errors"
	"os"
	"strings"
)

// shadowing shows what a shadow version of calculate does to live turns, at half of the full load.
func (b *bench) shadowing(ctx context.Context) {
	b.onSkillbus(ctx, "Shadowing, "+syncName(b.Sync), "shadow version", layout{sync: b.Sync}, func(ctx context.Context, s *skillbus) error {
		l := load{work: s.standard, callers: manyCallers}
		if l.rate = s.measure(ctx, "full load", l) / 2; l.rate == 0 {
			return nil
		}
		s.measure(ctx, "half load", l)

		live, err := os.ReadFile(calculateSkill + "/skill.yaml")
		if err != nil {
			return err
		}
		shadow := strings.Replace(string(live), "\nversion: ", "\nstage: shadow\nversion: 9", 1)
		if err := s.addSkills(ctx, 1, 1, s.write("shadow/skill.yaml", shadow)); err != nil {
			return err
		}
		const row = "half load, with a shadow version"
		s.measure(ctx, row, l)

		var shadowed struct{ Executed float64 }
		if err := s.cli(ctx, &shadowed, "skills", "shadow", "calculate"); err != nil {
			return err
		}
		if shadowed.Executed == 0 {
			return errors.New("the shadow version ran no call")
		}
		s.report.add(s.table, row, figure{Column: "Shadow calls run", Value: shadowed.Executed})
		return nil
	})
}
