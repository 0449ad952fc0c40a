//go:build !amd64

package runner

func pause() {}
