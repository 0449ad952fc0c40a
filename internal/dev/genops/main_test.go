package main

import (
	"bytes"
	"os"
	"testing"
)

func TestTheFunctionsAreCurrent(t *testing.T) {
	want, err := generate()
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile("../../../eager/ops.go"); err != nil || !bytes.Equal(got, want) {
		t.Error("eager/ops.go is out of date: run go generate ./eager")
	}
}
