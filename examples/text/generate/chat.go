package main

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/examples/text/internal/bpe"
	"github.com/tensorlathe/lathe/examples/text/internal/bundle"
	"github.com/tensorlathe/lathe/tensor"
)

// chat is a language model whose caches of keys and values are its variables.
type chat struct {
	*bundle.Bundle
	tokenizer       *bpe.Tokenizer
	end             int32
	model           *lathe.Model
	prefill, decode *lathe.Signature
	chunk           int // The tokens that prefill takes.
}

func loadChat(ctx context.Context, path string) (c *chat, err error) {
	c = new(chat)
	if c.Bundle, err = bundle.Open(path); err != nil {
		return nil, err
	}
	if c.tokenizer, err = bpe.New(c.Tokenizer); err != nil {
		return nil, err
	}
	var ok bool
	if c.end, ok = c.tokenizer.Special(c.End); !ok {
		return nil, fmt.Errorf("the tokenizer has no token %q to end an answer", c.End)
	}
	if c.model, err = lathe.Load(ctx, c.Model, lathe.WithSignatures("prefill", "decode")); err != nil {
		return nil, err
	}
	// Load has checked both keys.
	c.prefill, _ = c.model.Signature("prefill")
	c.decode, _ = c.model.Signature("decode")
	for _, input := range c.prefill.Inputs() {
		if input.Name == "tokens" && len(input.Shape) == 2 {
			c.chunk = input.Shape[1]
		}
	}
	if c.chunk < 1 || c.chunk > c.Context {
		c.model.Close()
		return nil, fmt.Errorf("%s: prefill must take tokens of shape [1, n], with n up to %d", c.Model, c.Context)
	}
	return c, nil
}

// answer writes the likeliest token again and again, until the model ends its answer. It returns how many it wrote.
func (c *chat) answer(ctx context.Context, message string, limit int, out io.Writer) (written int, err error) {
	prompt := c.tokenizer.Encode(c.Before, message, c.After)
	if len(prompt) > c.Context {
		return 0, fmt.Errorf("the prompt has %d tokens with its template, and the model's cache holds %d: shorten it",
			len(prompt), c.Context)
	}
	last := len(prompt) - 1
	if err := c.read(ctx, prompt[:last]); err != nil {
		return 0, err
	}
	token := prompt[last]
	for position := last; position < c.Context; position++ {
		if token, err = c.next(ctx, token, position); err != nil || token == c.end {
			return written, err
		}
		if written >= limit {
			return written, fmt.Errorf("the answer was cut at %d tokens: raise -tokens for more", written)
		}
		if _, err := out.Write(c.tokenizer.Bytes(token)); err != nil {
			return written, err
		}
		written++
	}
	return written, fmt.Errorf("the answer was cut, since the model's cache of %d tokens is full", c.Context)
}

// read fills the caches. The last chunk is padded: no token attends to later positions, and decode overwrites them.
func (c *chat) read(ctx context.Context, tokens []int32) error {
	for start := 0; start < len(tokens); start += c.chunk {
		position := min(start, c.Context-c.chunk) // Even the padding must lie within the cache.
		chunk := make([]int32, c.chunk)
		copy(chunk, tokens[position:])
		if _, err := feed(ctx, c.prefill, chunk, position); err != nil {
			return err
		}
	}
	return nil
}

func (c *chat) next(ctx context.Context, token int32, position int) (int32, error) {
	outputs, err := feed(ctx, c.decode, []int32{token}, position)
	if err != nil {
		return 0, err
	}
	logits, err := tensor.Values[float32](outputs["logits"])
	if err != nil {
		return 0, err
	}
	likeliest := slices.Index(logits, slices.Max(logits))
	if likeliest < 0 {
		return 0, fmt.Errorf("the model's logits at position %d are not numbers", position)
	}
	return int32(likeliest), nil
}

func feed(ctx context.Context, signature *lathe.Signature, tokens []int32, position int) (lathe.Tensors, error) {
	input, err := tensor.New(tokens, 1, len(tokens))
	if err != nil {
		return nil, err
	}
	return signature.Call(ctx, lathe.Tensors{"tokens": input, "position": tensor.Scalar(int32(position))})
}
