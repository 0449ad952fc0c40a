//go:build !linux

package files

var createDraft = createNamed
