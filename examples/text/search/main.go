// Search finds the passages in a folder of text whose meaning is nearest to a query.
//
//	search -model models/minilm FOLDER how do I make the file smaller
//
// With a folder alone, it takes a query from each line of standard input. docs/guides/text.md explains it.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
)

func main() {
	log.SetFlags(0)
	path := flag.String("model", "models/minilm", "the model's folder, or a .tflite file in it")
	top := flag.Int("top", 3, "how many passages to print")
	flag.Parse()
	if flag.NArg() == 0 || *top < 1 {
		log.Fatal("usage: search [-model PATH] [-top N] FOLDER [QUERY]")
	}
	queries := io.Reader(os.Stdin)
	if flag.NArg() > 1 {
		queries = strings.NewReader(strings.Join(flag.Args()[1:], " "))
	}
	if err := run(context.Background(), *path, flag.Arg(0), queries, *top, os.Stdout); err != nil {
		log.Fatal("search: ", err)
	}
}

func run(ctx context.Context, path, folder string, queries io.Reader, top int, out io.Writer) error {
	passages, err := readFolder(folder)
	if err != nil {
		return err
	}
	e, err := loadEncoder(ctx, path)
	if err != nil {
		return err
	}
	defer e.model.Close()
	for i := range passages {
		if passages[i].embeddings, err = e.embed(ctx, passages[i].text); err != nil {
			return err
		}
	}
	lines := bufio.NewScanner(queries)
	for lines.Scan() {
		query, err := e.embed(ctx, lines.Text())
		if err != nil {
			return err
		}
		if len(query) == 0 {
			continue
		}
		if len(query) > 1 {
			return fmt.Errorf("the query has more than the %d tokens that the model takes: shorten it", e.window)
		}
		for _, m := range nearest(passages, query[0], top) {
			if _, err := fmt.Fprintf(out, "%.2f  %s:%d  %s\n", m.score, m.path, m.line, m.excerpt()); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errors.New("a query has more than 64 KiB: shorten it")
	}
	return lines.Err()
}

type match struct {
	*passage
	score float32
}

// nearest scores a long passage by the best of its parts.
func nearest(passages []passage, query []float32, top int) []match {
	var matches []match
	for i, p := range passages {
		m := match{passage: &passages[i], score: -1}
		for _, embedding := range p.embeddings {
			m.score = max(m.score, cosine(query, embedding))
		}
		matches = append(matches, m)
	}
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.score, a.score) })
	return matches[:min(top, len(matches))]
}

// cosine takes vectors of unit length, as the model's are.
func cosine(a, b []float32) (sum float32) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}
