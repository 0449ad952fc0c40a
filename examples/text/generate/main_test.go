package main

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tensorlathe/lathe/examples/text/internal/texttest"
)

const tiny = texttest.Tiny + "/smollm"

func load(t *testing.T, path string) *chat {
	t.Helper()
	c, err := loadChat(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.model.Close() })
	return c
}

func TestResultsAreTheOriginals(t *testing.T) {
	expected := texttest.Read(t, "smollm")
	c := load(t, expected.Folder)
	for _, want := range expected.Texts {
		if got := c.tokenizer.Encode("", want.Text, ""); !slices.Equal(got, want.IDs) {
			t.Errorf("%q has ids\n%v, want\n%v", want.Text, got, want.IDs)
		}
	}
	for _, want := range expected.Chats {
		if got := c.tokenizer.Encode(c.Before, want.Text, c.After); !slices.Equal(got, want.IDs) {
			t.Errorf("in the template, %q has ids\n%v, want\n%v", want.Text, got, want.IDs)
		}
		var got strings.Builder
		written, err := c.answer(t.Context(), want.Text, expected.Tokens, &got)
		if err != nil && written < expected.Tokens || got.String() != want.Answer {
			t.Errorf("%q is answered by %q (%v), want %q", want.Text, got.String(), err, want.Answer)
		}
	}
}

type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func TestStreamsWholeCharacters(t *testing.T) {
	const want = "こんにちは 🙂\n"
	c := load(t, tiny)
	isPartial := func(id int32) bool { return !utf8.Valid(c.tokenizer.Bytes(id)) }
	if !slices.ContainsFunc(c.tokenizer.Encode("", want, ""), isPartial) {
		t.Fatal("no character of the answer spans tokens")
	}
	var got writes
	if err := run(tiny, strings.NewReader("\ufeffSay hello in Japanese.\r\n"), 100, &got); err != nil {
		t.Fatal(err)
	}
	isBroken := func(text string) bool { return !utf8.ValidString(text) }
	if strings.Join(got, "") != want || len(got) < 6 || slices.ContainsFunc(got, isBroken) {
		t.Errorf("wrote %q, want the characters of %q one by one", got, want)
	}
}

func TestEveryLengthOfPromptFitsOrIsRefused(t *testing.T) {
	c := load(t, tiny)
	room := c.Context - len(c.tokenizer.Encode(c.Before, "", c.After))
	for digits := 1; digits <= room+1; digits++ { // A digit is a token.
		_, err := c.answer(t.Context(), strings.Repeat("7", digits), 1000, new(writes))
		if digits > room {
			const want = "has 61 tokens with its template, and the model's cache holds 60"
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("a prompt that is too long gives %v", err)
			}
		} else if err != nil && !strings.Contains(err.Error(), "cache of 60 tokens is full") {
			t.Errorf("%d digits: %v", digits, err)
		}
	}
}

func TestChunksFillTheCachesAsSingleTokensDo(t *testing.T) {
	chunked, single := load(t, tiny), load(t, tiny)
	var tokens []int32
	for position := range single.Context {
		token := int32(20 + position*37%300)
		want, wantErr := single.next(t.Context(), token, position)
		chunked.model.Reset()
		readErr := chunked.read(t.Context(), tokens)
		got, err := chunked.next(t.Context(), token, position)
		if got != want || err != nil || readErr != nil || wantErr != nil {
			t.Fatalf("after %d tokens comes %d (%v, %v), want %d (%v)", position, got, readErr, err, want, wantErr)
		}
		tokens = append(tokens, token)
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	for _, test := range []struct{ path, prompt, want string }{
		{tiny, " \n", "the prompt is empty"},
		{tiny, "caf\xe9", "not text in UTF-8"},
		{tiny, "Why is the sky blue?", "cut at 2 tokens"},
		{texttest.Tiny + "/minilm", "Hello", "not SmolLM2's kind"},
		{texttest.Tiny, "Hello", "export_pretrained.py"},
	} {
		err := run(test.path, strings.NewReader(test.prompt), 2, new(writes))
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q gives %v, want %q", test.prompt, err, test.want)
		}
	}
}
