// Package tflite reads and writes TFLite's flatbuffers, as modules of the tfl dialect.
//
// Tables are read and written by slot numbers, which are generated from schema.txt. The slots of a builtin's
// options follow from the order of the fields in its definition.
package tflite

//go:generate go run ../../dev/genslots schema.txt slots.go

const (
	identifier    = "TFL3"
	schemaVersion = 3
	// arenaEntry is the entry of the metadata from which TFLite Micro takes its tensors' offsets.
	arenaEntry       = "OfflineMemoryAllocation"
	compressionEntry = "COMPRESSION_METADATA"
)

// Is reports whether a file that starts with head is a TFLite model.
func Is(head []byte) bool { return len(head) >= 8 && string(head[4:8]) == identifier }
