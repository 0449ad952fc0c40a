// Pipe keeps a model loaded for a script, so that its variables last from one call to the next.
//
//	pipe MODEL THREADS
//
// A request is a line with a signature's key and a length, and then an .npz file of that length. An answer is a line
// with the call's seconds and a length, and then the outputs as an .npz file.
package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/tensor"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: pipe MODEL THREADS")
	}
	threads, err := strconv.Atoi(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	model, err := lathe.Load(context.Background(), os.Args[1], lathe.WithThreads(threads))
	if err != nil {
		log.Fatal(err)
	}
	requests := bufio.NewReader(os.Stdin)
	for {
		if _, err := requests.Peek(1); errors.Is(err, io.EOF) {
			return
		}
		if err := answer(model, requests, os.Stdout); err != nil {
			log.Fatal(err)
		}
	}
}

func answer(model *lathe.Model, requests *bufio.Reader, answers io.Writer) error {
	var key string
	var length int64
	if _, err := fmt.Fscanln(requests, &key, &length); err != nil {
		return err
	}
	request := make([]byte, length)
	if _, err := io.ReadFull(requests, request); err != nil {
		return err
	}
	inputs, err := tensor.ReadNPZ(bytes.NewReader(request), length)
	if err != nil {
		return err
	}
	signature, err := model.Signature(key)
	if err != nil {
		return err
	}
	started := time.Now()
	outputs, err := signature.Call(context.Background(), inputs)
	if err != nil {
		return err
	}
	seconds := time.Since(started).Seconds()
	var archive bytes.Buffer
	if err := tensor.WriteNPZ(&archive, outputs); err != nil {
		return err
	}
	if _, err := fmt.Fprintln(answers, seconds, archive.Len()); err != nil {
		return err
	}
	_, err = archive.WriteTo(answers)
	return err
}
