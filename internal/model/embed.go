package model

import (
	"context"
	"fmt"

	"github.com/sashabaranov/go-openai"
)

// Embed returns one vector for each text, in order. It tries once.
func (c *Client) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	if len(texts) == 0 {
		return nil, nil
	}
	var vectors [][]float32
	err := c.guard(ctx, false, func() error {
		response, err := c.api.CreateEmbeddings(ctx, openai.EmbeddingRequestStrings{
			Input: texts, Model: openai.EmbeddingModel(c.endpoint.Model),
		})
		if err == nil {
			vectors, err = inOrder(response.Data, len(texts))
		}
		return err
	})
	if err != nil {
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		return nil, c.named(err)
	}
	return vectors, nil
}

func inOrder(data []openai.Embedding, want int) ([][]float32, error) {
	if len(data) != want {
		return nil, &failure{kind: fluke, what: fmt.Sprintf("%d embeddings came for %d texts", len(data), want)}
	}
	indexed := data[0].Index != data[want-1].Index // some servers leave every index at 0
	vectors := make([][]float32, want)
	for i, d := range data {
		if indexed {
			i = d.Index
		}
		if i < 0 || i >= want || vectors[i] != nil || len(d.Embedding) == 0 || len(d.Embedding) != len(data[0].Embedding) {
			return nil, &failure{kind: fluke, what: "the embeddings are misnumbered, empty or of different sizes"}
		}
		vectors[i] = d.Embedding
	}
	return vectors, nil
}
