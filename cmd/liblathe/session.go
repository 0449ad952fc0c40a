package main

// #include "exports.h"
import "C"

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe"
	"github.com/tensorlathe/lathe/internal/dense"
	"github.com/tensorlathe/lathe/internal/diag"
	"github.com/tensorlathe/lathe/internal/format/savedmodel"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
)

type session struct {
	model      *lathe.Model
	signatures []endpoints
}

// endpoints gives a signature's name for each of the graph's tensors that it takes and gives.
type endpoints struct {
	key             string
	inputs, outputs map[string]string
}

func (s *session) free() { s.model.Close() }

func byTensor(infos map[string]*tfproto.TensorInfo) map[string]string {
	names := map[string]string{}
	for name, info := range savedmodel.Flatten(infos) {
		names[fullName(info.GetName())] = name
	}
	return names
}

//export TF_LoadSessionFromSavedModel
func TF_LoadSessionFromSavedModel(o *C.const_SessionOptions, _ *C.const_Buffer, cFolder *C.const_char, cTags *C.const_strings, tagCount C.int,
	wrapped *C.TF_Graph, metaGraph *C.TF_Buffer, status *C.TF_Status,
) *C.TF_Session {
	defer catch(status)
	g, folder := unwrap[graph](unsafe.Pointer(wrapped)), goString(cFolder)
	diag.Require(g.kinds == nil, "the graph is not empty")
	tags := dense.Map(array(cTags, tagCount), func(tag C.const_strings) string { return C.GoString(tag) })
	chosen := []lathe.Option{lathe.WithTags(tags...)}
	if threads := unwrap[options](unsafe.Pointer(o)).threads; threads > 0 {
		chosen = append(chosen, lathe.WithThreads(threads))
	}
	var source tfproto.SavedModel
	diag.Require(proto.Unmarshal(diag.Must(os.ReadFile(filepath.Join(folder, "saved_model.pb"))), &source) == nil, "saved_model.pb is damaged")
	meta := savedmodel.ChooseMetaGraph(source.MetaGraphs, tags)
	s := &session{model: diag.Must(lathe.Load(context.Background(), folder, chosen...))}
	for _, key := range s.model.Signatures() {
		s.signatures = append(s.signatures, endpoints{key, byTensor(meta.SignatureDef[key].GetInputs()), byTensor(meta.SignatureDef[key].GetOutputs())})
	}
	if g.fill(meta); metaGraph != nil {
		encoded := diag.Must(proto.Marshal(meta))
		C.lathe_fill_buffer(metaGraph, C.CBytes(encoded), C.size_t(len(encoded)))
	}
	return (*C.TF_Session)(wrap(s))
}

// match returns the signature that takes just these tensors, and gives the fewest others beside those.
func (s *session) match(fed, wanted []string) (best *endpoints) {
	within := func(tensors []string, names map[string]string) bool {
		return !slices.ContainsFunc(tensors, func(tensor string) bool { return names[tensor] == "" })
	}
	for i, e := range s.signatures {
		if len(fed) == len(e.inputs) && within(fed, e.inputs) && within(wanted, e.outputs) && (best == nil || len(e.outputs) < len(best.outputs)) {
			best = &s.signatures[i]
		}
	}
	if best == nil {
		refusal := diag.Errorf("no signature takes %q and gives %q", fed, wanted).Fix("feed and fetch the tensors of one signature")
		for _, e := range s.signatures {
			refusal = refusal.Note("%s takes %q and gives %q", e.key, slices.Sorted(maps.Keys(e.inputs)), slices.Sorted(maps.Keys(e.outputs)))
		}
		diag.Throw(refusal)
	}
	return best
}

//export TF_SessionRun
func TF_SessionRun(wrapped *C.TF_Session, _ *C.const_Buffer, inputs *C.const_Output, inputValues *C.const_Tensors, inputCount C.int,
	outputs *C.const_Output, outputValues **C.TF_Tensor, outputCount C.int, targets *C.const_Operations, targetCount C.int, metadata *C.TF_Buffer, status *C.TF_Status,
) {
	defer catch(status)
	room := array(outputValues, outputCount)
	clear(room)
	s, name := unwrap[session](unsafe.Pointer(wrapped)), func(output C.const_Output) string { return nameOf(C.TF_Output(output)) }
	fed, wanted := dense.Map(array(inputs, inputCount), name), dense.Map(array(outputs, outputCount), name)
	for _, target := range array(targets, targetCount) {
		wanted = append(wanted, fullName(unwrap[operation](unsafe.Pointer(target)).name))
	}
	e, given := s.match(fed, wanted), lathe.Tensors{}
	for i, value := range array(inputValues, inputCount) {
		given[e.inputs[fed[i]]] = tensorOf(unsafe.Pointer(value)).view()
	}
	results := diag.Must(diag.Must(s.model.Signature(e.key)).Call(context.Background(), given))
	for i := range room {
		diag.Require(results[e.outputs[wanted[i]]] != nil, "%s is a node to run, and gives no tensor", wanted[i])
		room[i] = export(results[e.outputs[wanted[i]]])
	}
}

//export TF_CloseSession
func TF_CloseSession(s *C.TF_Session, status *C.TF_Status) {
	defer catch(status)
	unwrap[session](unsafe.Pointer(s)).free()
}

//export TF_DeleteSession
func TF_DeleteSession(s *C.TF_Session, status *C.TF_Status) {
	defer catch(status)
	drop(unsafe.Pointer(s))
}
