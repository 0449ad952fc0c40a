// Package texttest gives tests a model's folder, and the results that Hugging Face's transformers gives for it.
package texttest

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"
)

// Tiny is the folder of the tiny models, from that of a program.
const Tiny = "../testdata"

var models = flag.String("models", Tiny, "the folder of the models that are held to their originals")

// Case is a text with the original's results.
type Case struct {
	Text      string
	IDs       []int32
	Embedding []float32
	Answer    string
}

// Expected is what scripts/pretrained/expected.py records.
type Expected struct {
	Folder       string
	Texts, Chats []Case
	Tokens       int // The limit on an answer.
}

// Read gives the results for the model of this name.
func Read(t *testing.T, name string) Expected {
	t.Helper()
	expected := Expected{Folder: filepath.Join(*models, name)}
	content, err := os.ReadFile(filepath.Join(expected.Folder, "expected.json"))
	if err == nil {
		err = json.Unmarshal(content, &expected)
	}
	if err != nil || len(expected.Texts) == 0 {
		t.Fatalf("no results in %s: %v", expected.Folder, err)
	}
	return expected
}
