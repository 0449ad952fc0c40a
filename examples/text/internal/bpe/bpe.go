// Package bpe tokenizes text for SmolLM2, by byte-level byte-pair encoding.
package bpe

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pkoukk/tiktoken-go"
)

// words splits text as GPT-2 does, after setting each digit apart.
const words = `\p{N}|'(?:s|t|re|ve|m|ll|d)| ?\p{L}+| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+`

// noToken is the id of a byte that the vocabulary lacks. The original tokenizer drops such bytes.
const noToken = 1 << 30

// Tokenizer turns text into ids and back.
type Tokenizer struct {
	codec   *tiktoken.Tiktoken
	special map[string]int
}

type tokenizerFile struct {
	AddedTokens []struct {
		ID      int
		Content string
	} `json:"added_tokens"`
	PreTokenizer struct{ PreTokenizers []stage } `json:"pre_tokenizer"`
	Model        struct{ Vocab map[string]int }
}

type stage struct{ Type string }

// New takes the content of a tokenizer.json.
func New(content []byte) (*Tokenizer, error) {
	var file tokenizerFile
	if err := json.Unmarshal(content, &file); err != nil {
		return nil, fmt.Errorf("tokenizer.json: %w", err)
	}
	if !slices.Equal(file.PreTokenizer.PreTokenizers, []stage{{"Digits"}, {"ByteLevel"}}) {
		return nil, errors.New("tokenizer.json is not SmolLM2's kind: give the folder of that model")
	}
	special := map[string]int{}
	for _, token := range file.AddedTokens {
		special[token.Content] = token.ID
		delete(file.Model.Vocab, token.Content)
	}
	ranks := ranksOf(file.Model.Vocab)
	core, err := tiktoken.NewCoreBPE(ranks, special, words)
	if err != nil {
		return nil, err
	}
	return &Tokenizer{codec: tiktoken.NewTiktoken(core, &tiktoken.Encoding{}, nil), special: special}, nil
}

// ranksOf keys a vocabulary by bytes. The file has a printable character for each byte: the byte's own if that is
// printable, and otherwise the next from U+0100 on.
func ranksOf(vocabulary map[string]int) map[string]int {
	ranks, byteOf, next := map[string]int{}, map[rune]byte{}, rune(0x100)
	for b := range rune(256) {
		ranks[string([]byte{byte(b)})] = noToken + int(b)
		if '!' <= b && b <= '~' || '¡' <= b && b != 0xAD {
			byteOf[b] = byte(b)
		} else {
			byteOf[next] = byte(b)
			next++
		}
	}
	for token, id := range vocabulary {
		var raw []byte
		for _, r := range token {
			raw = append(raw, byteOf[r])
		}
		ranks[string(raw)] = id
	}
	return ranks
}

// Special gives the id of a special token, such as "<|im_end|>".
func (t *Tokenizer) Special(token string) (id int32, ok bool) {
	found, ok := t.special[token]
	return int32(found), ok
}

// Encode gives the ids of a message within a template. Only the template may hold special tokens: in the message,
// their names are text like any other.
func (t *Tokenizer) Encode(before, message, after string) []int32 {
	var ids []int32
	var text strings.Builder
	flush := func() {
		for _, id := range t.codec.EncodeOrdinary(text.String()) {
			if id < noToken {
				ids = append(ids, int32(id))
			}
		}
		text.Reset()
	}
	addTemplate := func(rest string) {
		for rest != "" {
			if token := t.specialAtStart(rest); token != "" {
				flush()
				ids = append(ids, int32(t.special[token]))
				rest = rest[len(token):]
			} else {
				text.WriteByte(rest[0])
				rest = rest[1:]
			}
		}
	}
	addTemplate(before)
	text.WriteString(message)
	addTemplate(after)
	flush()
	return ids
}

func (t *Tokenizer) specialAtStart(text string) (longest string) {
	for token := range t.special {
		if len(token) > len(longest) && strings.HasPrefix(text, token) {
			longest = token
		}
	}
	return longest
}

// Bytes gives a token's bytes, which may be only part of a character.
func (t *Tokenizer) Bytes(id int32) []byte { return []byte(t.codec.Decode([]int{int(id)})) }
