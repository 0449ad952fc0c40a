package savedmodel

import (
	"context"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tensorlathe/lathe/internal/base/dense"
	"github.com/tensorlathe/lathe/internal/base/diag"
	"github.com/tensorlathe/lathe/internal/base/files"
	"github.com/tensorlathe/lathe/internal/dialect/saved"
	"github.com/tensorlathe/lathe/internal/dialect/tf"
	"github.com/tensorlathe/lathe/internal/format/bundle"
	"github.com/tensorlathe/lathe/internal/format/graphdef"
	"github.com/tensorlathe/lathe/internal/format/graphdef/export"
	"github.com/tensorlathe/lathe/internal/format/tfproto"
	"github.com/tensorlathe/lathe/internal/ir"
	"github.com/tensorlathe/lathe/tensor"
)

type writer struct {
	*export.Graph
	meta   *tfproto.MetaGraph
	values map[string]*tensor.Tensor // By their keys in the checkpoint.
}

// Write saves a module of tf ops with no calls, which it changes, as a SavedModel with a graph and a saver
// as TF1 has them. The variables get these values, and the assets that it names are copied from assets.
func Write(ctx context.Context, folder string, m ir.Module, values map[string]*ir.Constant, assets fs.FS) (err error) {
	defer diag.Catch(&err)
	w := &writer{export.New(), &tfproto.MetaGraph{
		MetaInfoDef:   &tfproto.MetaGraph_Info{Tags: []string{"serve"}},
		CollectionDef: map[string]*tfproto.Collection{}, SignatureDef: map[string]*tfproto.Signature{},
	}, map[string]*tensor.Tensor{}}
	w.Constant = func(value *ir.Constant, name string) {
		if file := assetNamed(value, assets); file != "" { // A loader feeds it with the file's whole path.
			w.meta.AssetFileDef = append(w.meta.AssetFileDef, &tfproto.AssetFile{
				TensorInfo: tensorInfo(name, value.Type()),
				Filename:   file,
			})
		}
	}
	freezeAssetPaths(m, values, assets)
	w.addVariables(m, values)
	for _, signature := range saved.Signatures(m) {
		w.addSignature(signature)
	}
	w.addInitializers(saved.Initializers(m))
	w.meta.GraphDef = w.Proto()
	model := &tfproto.SavedModel{SavedModelSchemaVersion: 1, MetaGraphs: []*tfproto.MetaGraph{w.meta}}
	diag.Limit.Require(proto.Size(model) <= math.MaxInt32, "the model's constants take more than the 2 GiB that a "+
		"saved_model.pb can hold")
	return files.CreateFolder(folder, func(draft string) error {
		put(filepath.Join(draft, "saved_model.pb"), diag.Must(proto.MarshalOptions{Deterministic: true}.Marshal(model)))
		for _, asset := range w.meta.AssetFileDef {
			contents := diag.Must(fs.ReadFile(assets, "assets/"+asset.Filename))
			put(filepath.Join(draft, "assets", asset.Filename), contents)
		}
		if err := os.Mkdir(filepath.Join(draft, "variables"), 0o777); err != nil {
			return err
		}
		if err := bundle.Write(filepath.Join(draft, "variables", "variables"), w.values); err != nil {
			return err
		}
		return ctx.Err()
	})
}

func put(path string, data []byte) {
	err := os.MkdirAll(filepath.Dir(path), 0o777)
	if err == nil {
		err = files.Replace(path, func(w io.Writer) error { _, err := w.Write(data); return err })
	}
	if err != nil {
		diag.Throw(err)
	}
}

// freezeAssetPaths makes constants of the variables in which TF2 keeps the paths of assets.
func freezeAssetPaths(m ir.Module, values map[string]*ir.Constant, assets fs.FS) {
	for _, op := range slices.Collect(m.Walk()) {
		if !op.Is(tf.ReadVariableOp) {
			continue
		}
		handle := op.In(0).Producer()
		if name, _ := graphdef.VariableOf(handle); assetNamed(values[name], assets) != "" {
			op.Out(0).ReplaceUses(tf.Constant(ir.Before(op), values[name]))
			if op.Erase(); handle.Unused() {
				handle.Erase()
			}
		}
	}
}

// assetNamed returns the file in the model's assets folder whose path a constant is, or "".
func assetNamed(value *ir.Constant, assets fs.FS) string {
	if value == nil || value.Type() != ir.Tensor(ir.String) || assets == nil {
		return ""
	}
	path := dense.Values[string](value.Must())[0]
	if file, ok := strings.CutPrefix(path, "assets/"); ok && filepath.IsLocal(file) && files.Exists(assets, path) {
		return file
	}
	return ""
}

func (w *writer) constant(name string, value *tensor.Tensor) string {
	return w.Add(name, "Const", ir.Attrs{"dtype": ir.ElemOf(value.DType()), "value": ir.ConstantOf(value)})
}

// addVariables declares the variables that the module uses, with the ops that save and restore them.
func (w *writer) addVariables(m ir.Module, values map[string]*ir.Constant) {
	types, fixed := map[string]*ir.Type{}, map[string]bool{}
	for op := range m.Walk() {
		if name, ok := graphdef.VariableOf(op); ok && values[name] != nil && tf.Contents(op.Out(0)) != nil {
			types[name] = tf.Contents(op.Out(0))
		}
	}
	if len(types) == 0 {
		return
	}
	for _, variable := range saved.Variables(m) {
		fixed[variable.Name] = variable.Fixed
	}
	names, dtypes := slices.Sorted(maps.Keys(types)), ir.List{}
	for _, name := range names {
		w.Handle(name, types[name])
		dtypes, w.values[name] = append(dtypes, types[name].Elem()), values[name].Must()
	}
	filename := w.constant("save/filename", tensor.Scalar("model"))
	scalarString := ir.Attrs{"dtype": ir.String, "shape": ir.Shape{Ranked: true}}
	prefix := w.Add("save/Const", "PlaceholderWithDefault", scalarString, filename)
	listing := []string{
		prefix, w.constant("save/tensor_names", dense.Vector(names...)),
		w.constant("save/shape_and_slices", dense.Zeros(tensor.String, len(names))),
	}
	restored := w.Add("save/RestoreV2", "RestoreV2", ir.Attrs{"dtypes": dtypes}, listing...)
	var reads, assignments []string
	for i, name := range names {
		handle, typed := w.Handle(name, types[name]), ir.Attrs{"dtype": dtypes[i]}
		read := w.Add(name+"/Read/ReadVariableOp", "ReadVariableOp", typed, handle) + ":0"
		assignment := w.Add("save/AssignVariableOp", "AssignVariableOp", typed, handle, restored+":"+strconv.Itoa(i))
		reads, assignments = append(reads, read), append(assignments, "^"+assignment)
		listed := &tfproto.VariableDef{
			VariableName:    handle,
			InitializerName: assignment,
			SnapshotName:    read,
			IsResource:      true,
			Trainable:       !fixed[name] && types[name].IsFloat(),
		}
		if w.list(allVariables, listed); listed.Trainable {
			w.list(trainableVariables, listed)
		}
	}
	saving := w.Add("save/SaveV2", "SaveV2", ir.Attrs{"dtypes": dtypes}, slices.Concat(listing, reads)...)
	saved := w.Add("save/control_dependency", "Identity", ir.Attrs{"T": ir.String}, prefix, "^"+saving)
	w.meta.SaverDef = &tfproto.MetaGraph_Saver{
		FilenameTensorName: prefix + ":0",
		SaveTensorName:     saved + ":0",
		RestoreOpName:      w.Add("save/restore_all", "NoOp", nil, assignments...),
		Version:            tfproto.MetaGraph_Saver_V2,
	}
}

func (w *writer) list(collection string, variable *tfproto.VariableDef) {
	if w.meta.CollectionDef[collection] == nil {
		w.meta.CollectionDef[collection] = &tfproto.Collection{BytesList: &tfproto.Collection_Records{}}
	}
	records := w.meta.CollectionDef[collection].BytesList
	records.Value = append(records.Value, diag.Must(proto.Marshal(variable)))
}

func tensorInfo(name string, typ *ir.Type) *tfproto.TensorInfo {
	return &tfproto.TensorInfo{Name: name, Dtype: export.DataType(typ.Elem()), TensorShape: export.Shape(typ)}
}

func (w *writer) addSignature(s saved.Signature) {
	def := &tfproto.Signature{
		Inputs:     map[string]*tfproto.TensorInfo{},
		Outputs:    map[string]*tfproto.TensorInfo{},
		MethodName: "tensorflow/serving/predict",
	}
	body, args := s.Func.Body(), []string(nil)
	for i, arg := range body.Args() {
		attrs := ir.Attrs{"dtype": arg.Elem(), "shape": ir.Shape{Ranked: arg.Type().Ranked(), Sizes: arg.Shape()}}
		args = append(args, w.Add(s.Key+"_"+s.Inputs[i], "Placeholder", attrs)+":0")
		def.Inputs[s.Inputs[i]] = tensorInfo(args[i], arg.Type())
	}
	results, effects := w.Body(body, args)
	for i, v := range body.Returned() {
		inputs := append([]string{results[i]}, effects...)
		output := w.Add(s.Key+"_"+s.Outputs[i], "Identity", ir.Attrs{"T": v.Elem()}, inputs...)
		def.Outputs[s.Outputs[i]] = tensorInfo(output+":0", v.Type())
	}
	if len(results) == 0 {
		def.Outputs["run"] = &tfproto.TensorInfo{Name: w.Add(s.Key, "NoOp", nil, effects...)}
	}
	w.meta.SignatureDef[s.Key] = def
}

// addInitializers leaves out what they assign to variables, whose present values are in the checkpoint.
func (w *writer) addInitializers(initializers []ir.Func) {
	if len(initializers) == 0 {
		return
	}
	all := ir.NewBlock()
	b := ir.AtEnd(all, diag.Location{})
	for _, fn := range initializers {
		b.Inline(fn.Body(), nil, ir.Mapping{})
	}
	for op := range all.Walk() {
		if op.Has(ir.WritesState) {
			if name, ok := graphdef.VariableOf(op.In(0).Producer()); ok && w.values[name] != nil {
				op.Erase()
			}
		}
	}
	b.Create(ir.State{Def: ir.Return})
	_, effects := w.Body(all, nil)
	initOp := w.Add("init", "NoOp", nil, effects...)
	names := &tfproto.Collection_Names{Value: []string{initOp}}
	w.meta.CollectionDef["saved_model_main_op"] = &tfproto.Collection{NodeList: names}
}
