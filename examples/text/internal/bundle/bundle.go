// Package bundle reads the folder that scripts/export_pretrained.py writes for a model.
package bundle

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
)

// Bundle is a model with its tokenizer and settings.
type Bundle struct {
	// Context is the most tokens that the model takes.
	Context int
	// Before and After are what a chat model's template puts around a message. End is the token that ends an answer.
	Before, After, End string
	// Tokenizer holds the content of tokenizer.json.
	Tokenizer []byte `json:"-"`
	// Model is the path to give lathe.Load.
	Model string `json:"-"`
}

// Open reads a folder. If the path is of a model in such a folder, such as a quantized one, that model is used.
func Open(path string) (*Bundle, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	folder, b := path, Bundle{Model: filepath.Join(path, "model")}
	if !info.IsDir() {
		folder, b.Model = filepath.Dir(path), path
	}
	settingsPath := filepath.Join(folder, "settings.json")
	settings, err := os.ReadFile(settingsPath)
	if err != nil {
		return nil, fmt.Errorf("%w: give a folder that scripts/export_pretrained.py wrote, or a file in it", err)
	}
	if err := json.Unmarshal(settings, &b); err != nil {
		return nil, fmt.Errorf("%s: %w", settingsPath, err)
	}
	if b.Context < 3 {
		return nil, fmt.Errorf("%s: a context of %d tokens is too short", settingsPath, b.Context)
	}
	if b.Tokenizer, err = os.ReadFile(filepath.Join(folder, "tokenizer.json")); err != nil {
		return nil, err
	}
	return &b, nil
}
