package main

import (
	"bytes"
	"os"
	"testing"
)

func TestTheSlotsAreCurrent(t *testing.T) {
	want, err := generate("../../format/tflite/schema.txt")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile("../../format/tflite/slots.go"); err != nil || !bytes.Equal(got, want) {
		t.Error("slots.go is out of date: run go generate ./internal/format/tflite")
	}
}
