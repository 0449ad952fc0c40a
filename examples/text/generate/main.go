// Generate answers a prompt with a language model, and prints the answer as it grows.
//
//	generate -model models/smollm Why is the sky blue?
//
// Without arguments it reads the prompt from standard input. docs/guides/text.md explains it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tensorlathe/lathe/examples/text/internal/plaintext"
)

func main() {
	log.SetFlags(0)
	path := flag.String("model", "models/smollm", "the model's folder, or a .tflite file in it")
	limit := flag.Int("tokens", 512, "the most tokens to generate")
	flag.Parse()
	prompt := io.Reader(os.Stdin)
	if flag.NArg() > 0 {
		prompt = strings.NewReader(strings.Join(flag.Args(), " "))
	}
	if err := run(*path, prompt, *limit, os.Stdout); err != nil {
		log.Fatal("generate: ", err)
	}
}

func run(path string, prompt io.Reader, limit int, out io.Writer) error {
	message, err := plaintext.Read(prompt)
	if err != nil {
		return fmt.Errorf("the prompt: %w", err)
	}
	if message = strings.TrimSpace(message); message == "" {
		return errors.New("the prompt is empty")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	c, err := loadChat(ctx, path)
	if err != nil {
		return err
	}
	defer c.model.Close()

	// A character may span tokens. This writer holds its first bytes back until the rest arrive.
	text := transform.NewWriter(out, unicode.UTF8.NewDecoder())
	written, err := c.answer(ctx, message, limit, text)
	if written > 0 {
		_, lineErr := io.WriteString(text, "\n")
		err = errors.Join(err, lineErr)
	}
	return errors.Join(err, text.Close())
}
