package format

import (
	"io/fs"
	"path"
	"strings"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/format/bundle"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
)

// What TensorFlow 1's Saver leaves in a training folder.

// v1CheckpointIn returns a file of a V1 checkpoint in a folder whose name starts so, or "" if there is none.
func v1CheckpointIn(fsys fs.FS, folder, start string) string {
	entries, _ := fs.ReadDir(fsys, folder) // A folder that cannot be read shows no checkpoint.
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		isCandidate := entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), start) && path.Ext(name) != ".index"
		if !isCandidate {
			continue
		}
		if file, err := files.Open(fsys, name); err == nil {
			isV1 := bundle.IsV1(file)
			if file.Close(); isV1 {
				return name
			}
		}
	}
	return ""
}

// refuseMetaGraph returns nil unless the data is the graph that lies beside a checkpoint.
func refuseMetaGraph(name string, data []byte, parse unmarshal) error {
	var meta tfproto.MetaGraph
	isMetaGraph := parse(data, &meta) == nil && len(meta.GetGraphDef().GetNode()) > 0
	if !isMetaGraph {
		return nil
	}
	return diag.Unsupported.Errorf("%s is a checkpoint's MetaGraph, which holds a graph but no weights", name).
		Fix("restore it with tf.compat.v1.train.import_meta_graph, and export a SavedModel")
}
