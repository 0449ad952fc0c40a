// Package fuzz holds the fuzz tests of every reader, on through compiling, running and converting:
//
//	go test ./internal/dev/fuzz -run '^$' -fuzz FuzzGraphDef -fuzztime 10m
package fuzz
