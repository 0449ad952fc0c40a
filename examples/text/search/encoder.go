package main

import (
	"context"
	"slices"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/examples/text/internal/bundle"
	"github.com/tensorlathe/lathe/examples/text/internal/wordpiece"
	"github.com/tensorlathe/lathe/tensor"
)

type encoder struct {
	tokenizer *wordpiece.Tokenizer
	model     *lathe.Model
	window    int // The most tokens of text in one call.
}

func loadEncoder(ctx context.Context, path string) (*encoder, error) {
	b, err := bundle.Open(path)
	if err != nil {
		return nil, err
	}
	tokenizer, err := wordpiece.New(b.Tokenizer)
	if err != nil {
		return nil, err
	}
	model, err := lathe.Load(ctx, b.Model)
	if err != nil {
		return nil, err
	}
	return &encoder{tokenizer: tokenizer, model: model, window: b.Context - 2}, nil
}

// embed gives a vector for each window of the text, so that none of a long text is lost.
func (e *encoder) embed(ctx context.Context, text string) (embeddings [][]float32, err error) {
	for window := range slices.Chunk(e.tokenizer.Encode(text), e.window) {
		ids := slices.Concat([]int32{e.tokenizer.Start}, window, []int32{e.tokenizer.End})
		embedding, err := e.call(ctx, ids)
		if err != nil {
			return nil, err
		}
		embeddings = append(embeddings, embedding)
	}
	return embeddings, nil
}

func (e *encoder) call(ctx context.Context, ids []int32) ([]float32, error) {
	tokens, err := tensor.New(ids, 1, len(ids))
	if err != nil {
		return nil, err
	}
	mask, err := tensor.New(slices.Repeat([]int32{1}, len(ids)), 1, len(ids))
	if err != nil {
		return nil, err
	}
	outputs, err := e.model.Call(ctx, lathe.Tensors{"tokens": tokens, "mask": mask})
	if err != nil {
		return nil, err
	}
	return tensor.Values[float32](outputs["embedding"])
}
