// Package wordpiece tokenizes text for BERT's family of models.
package wordpiece

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/gomlx/go-huggingface/tokenizers/hftokenizer"
)

// Tokenizer turns text into ids.
type Tokenizer struct {
	// Start and End go around each sequence.
	Start, End int32
	pieces     *hftokenizer.Tokenizer
}

// New takes the content of a tokenizer.json.
func New(content []byte) (*Tokenizer, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(content, &fields); err != nil {
		return nil, fmt.Errorf("tokenizer.json: %w", err)
	}
	// Without these, a "[SEP]" in a user's text stays text, and Encode adds nothing.
	delete(fields, "added_tokens")
	delete(fields, "post_processor")
	content, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	pieces, err := hftokenizer.NewFromContent(nil, content)
	if err != nil {
		return nil, err
	}
	start, hasStart := pieces.TokenToID("[CLS]")
	end, hasEnd := pieces.TokenToID("[SEP]")
	if pieces.GetTokenizerType() != "WordPiece" || !hasStart || !hasEnd {
		return nil, errors.New("tokenizer.json is not BERT's kind: give the folder of a sentence encoder")
	}
	return &Tokenizer{Start: int32(start), End: int32(end), pieces: pieces}, nil
}

// Encode gives the text's ids, without Start and End.
func (t *Tokenizer) Encode(text string) []int32 {
	var ids []int32
	// The library's time grows with the square of what it is given, so it gets a word at a time.
	for word := range strings.FieldsSeq(strings.Map(dropInvisible, text)) {
		for _, id := range t.pieces.Encode(word) {
			ids = append(ids, int32(id))
		}
	}
	return ids
}

// dropInvisible removes byte order marks, soft hyphens and the like, as BERT does and the library does not.
func dropInvisible(r rune) rune {
	if unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co) && !strings.ContainsRune("\t\n\r", r) {
		return -1
	}
	return r
}
