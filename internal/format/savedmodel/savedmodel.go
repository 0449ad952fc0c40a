// Package savedmodel reads TensorFlow's SavedModels, from version 1 and version 2, and writes them.
package savedmodel

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/format/bundle"
	"github.com/tensorlathe/lathe/internal/format/graphdef"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

// Model is a SavedModel as a module.
type Model struct {
	Module ir.Module
	// Refused holds, by key, the reason why a signature is not in the module. The others can still be used.
	Refused map[string]error
	// Optional holds, by key, the inputs that a call may leave out.
	Optional map[string]saved.Optionals
	// Weights keeps the checkpoint open for the module's constants. It is nil if there is none.
	Weights *bundle.Reader
	// AddGradients gives the signatures in a copy of the module their custom gradients. It is nil if they have none.
	AddGradients func(context.Context, ir.Module) error
	// Origin is the graph, if the whole of it was asked for.
	Origin *graphdef.Origin
}

// Options select what to read.
type Options struct {
	Tags []string // Of the meta graph; by default the only one or the one for serving.
	// Whole asks for all the variables and no signature, for a caller that imports parts of the graph later.
	Whole bool
}

// The signatures that TensorFlow adds for its own use.
const (
	initSignature  = "__saved_model_init_op"
	trainSignature = "__saved_model_train_op"
)

type reader struct {
	*graphdef.Importer
	fsys       fs.FS
	folder     string
	meta       *tfproto.MetaGraph
	whole      bool
	checkpoint *bundle.Reader
}

// Read imports one meta graph. The folder holds the model's variables and assets.
func Read(
	ctx context.Context, source *tfproto.SavedModel, fsys fs.FS, folder string, options Options,
) (model *Model, err error) {
	r := &reader{fsys: fsys, folder: folder, whole: options.Whole}
	defer func() {
		if err != nil && r.checkpoint != nil {
			r.checkpoint.Close()
		}
	}()
	defer diag.Catch(&err)
	r.meta = ChooseMetaGraph(source.MetaGraphs, options.Tags)
	opDefs := r.meta.GetMetaInfoDef().GetStrippedOpList().GetOp()
	r.Importer = diag.Must(graphdef.NewImporter(ctx, r.meta.GetGraphDef(), opDefs))
	r.findAssets()
	objects := r.bindObjects()
	model = &Model{Refused: map[string]error{}, Optional: map[string]saved.Optionals{}}
	for _, key := range slices.Sorted(maps.Keys(r.meta.GetSignatureDef())) {
		if key == initSignature || key == trainSignature || r.whole {
			continue
		}
		if err := diag.Attempt(diag.Location{}, func() { model.Optional[key] = r.importSignature(key) }); err != nil {
			model.Refused[key] = diag.Damaged.Wrap(err)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if r.whole {
		r.KeepAll()
		model.Origin = r.Origin
	} else if model.AddGradients = r.GradientImporter(); model.AddGradients != nil {
		r.findGradients(objects)
	}
	if r.restore(objects); r.whole {
		r.KeepAll()
	}
	r.markFixed(objects)
	if model.Module = r.Finish(); r.checkpoint != nil {
		model.Weights = r.checkpoint
	}
	return model, nil
}

// ChooseMetaGraph returns the graph that Read takes. It throws if there is none.
func ChooseMetaGraph(graphs []*tfproto.MetaGraph, tags []string) *tfproto.MetaGraph {
	if len(tags) == 0 && len(graphs) == 1 {
		return graphs[0]
	}
	if len(tags) == 0 {
		tags = []string{"serve"}
	}
	set := func(tags []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(tags))), ",")
	}
	var sets []string
	for _, graph := range graphs {
		sets = append(sets, set(graph.GetMetaInfoDef().GetTags()))
		if sets[len(sets)-1] == set(tags) {
			return graph
		}
	}
	diag.Throw(diag.InvalidInput.Errorf("the SavedModel has no graph with the tags %q; it has %q", set(tags), sets).
		Fix("choose one with --tags, or WithTags in Go"))
	return nil
}

// findAssets gives each tensor that names an asset its path within the model's folder.
func (r *reader) findAssets() {
	assets := slices.Clone(r.meta.GetAssetFileDef())
	for _, packed := range r.meta.GetCollectionDef()["saved_model_assets"].GetAnyList().GetValue() {
		assets = append(assets, &tfproto.AssetFile{})
		diag.Require(proto.Unmarshal(packed.GetValue(), assets[len(assets)-1]) == nil, "the list of assets is damaged")
	}
	r.Assets = map[string]*ir.Constant{}
	for _, asset := range assets {
		r.Assets[asset.GetTensorInfo().GetName()] = ir.ConstantOf(tensor.Scalar("assets/" + asset.GetFilename()))
	}
}

func (r *reader) importSignature(key string) saved.Optionals {
	signature := r.meta.SignatureDef[key]
	inputs, outputs := Flatten(signature.GetInputs()), Flatten(signature.GetOutputs())
	exported, cut := saved.Signature{Key: key}, graphdef.Cut{Known: r.Assets}
	aliases := saved.Optionals{}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		info := inputs[name]
		isSame := func(feed graphdef.Feed) bool { return r.SameTensor(feed.Tensor, info.Name) }
		if i := slices.IndexFunc(cut.Feeds, isSame); i >= 0 {
			aliases[name] = saved.Optional{AliasOf: exported.Inputs[i]}
			continue
		}
		exported.Inputs = append(exported.Inputs, name)
		cut.Feeds = append(cut.Feeds, graphdef.Feed{
			Tensor: info.Name,
			Type:   graphdef.Shape(info.TensorShape).Of(graphdef.Elem(info.Dtype)),
		})
	}
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		// An output with no ":0" and no dtype is a node to run, such as a training step.
		if info := outputs[name]; !strings.Contains(info.Name, ":") && info.Dtype == tfproto.DataType_DT_INVALID {
			cut.Targets = append(cut.Targets, info.Name)
		} else {
			exported.Outputs, cut.Fetches = append(exported.Outputs, name), append(cut.Fetches, info.Name)
		}
	}
	exported.Func = diag.Must(r.Import(key, cut))
	saved.Export(exported)
	maps.Copy(aliases, r.Defaults(exported.Inputs, cut))
	return aliases
}

// Flatten gives each part of a sparse or composite tensor a name of its own.
func Flatten(infos map[string]*tfproto.TensorInfo) map[string]*tfproto.TensorInfo {
	flat := map[string]*tfproto.TensorInfo{}
	for name, info := range infos {
		switch sparse := info.GetCooSparse(); {
		case sparse != nil:
			flat[name+".indices"] = &tfproto.TensorInfo{
				Name:  sparse.IndicesTensorName,
				Dtype: tfproto.DataType_DT_INT64,
			}
			flat[name+".values"] = &tfproto.TensorInfo{Name: sparse.ValuesTensorName, Dtype: info.Dtype}
			flat[name+".dense_shape"] = &tfproto.TensorInfo{
				Name:  sparse.DenseShapeTensorName,
				Dtype: tfproto.DataType_DT_INT64,
			}
		case info.GetCompositeTensor() != nil:
			for i, component := range info.CompositeTensor.Components {
				flat[fmt.Sprint(name, ".", i)] = component
			}
		case info != nil:
			flat[name] = info
		}
	}
	return flat
}

// initNode returns the node that runs once the variables are restored, or "".
func (r *reader) initNode() string {
	if info := r.meta.GetSignatureDef()[initSignature].GetOutputs()[initSignature]; info != nil {
		return info.Name
	}
	for _, collection := range []string{"saved_model_main_op", "legacy_init_op"} {
		if names := r.meta.GetCollectionDef()[collection].GetNodeList().GetValue(); len(names) > 0 {
			return names[0]
		}
	}
	return ""
}

func (r *reader) checkpointPrefix() string { return path.Join(r.folder, "variables", "variables") }

// weights opens the checkpoint when it is first needed: a model with no variables may have none.
func (r *reader) weights() *bundle.Reader {
	if r.checkpoint != nil {
		return r.checkpoint
	}
	if prefix := r.checkpointPrefix(); !files.Exists(r.fsys, prefix+".index") {
		if r.meta.GetSaverDef().GetVersion() == tfproto.MetaGraph_Saver_V1 {
			diag.Throw(diag.Errorf("the model's variables are in a V1 checkpoint, the format before TensorFlow 0.12").
				Fix("load the model in TensorFlow, and save it again with a saver of version 2"))
		}
		diag.Throw(diag.Errorf("the model has variables, but %s.index is missing", prefix).
			Fix("copy the whole SavedModel folder, with its variables folder"))
	}
	r.checkpoint = diag.Must(bundle.Open(r.fsys, r.checkpointPrefix()))
	return r.checkpoint
}
