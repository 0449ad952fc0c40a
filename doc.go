// Package lathe runs TensorFlow models and converts them, in pure Go.
//
// [Load] opens a SavedModel, a frozen GraphDef, a .tflite file or StableHLO, and [Model.Call] runs it on the
// tensors of package [github.com/tensorlathe/lathe/tensor]. A model is compiled for the shapes that it is
// called with, so the first call with a new shape is slower than the rest. [Convert] writes a model as
// TFLite or MLIR.
//
// Nothing here panics, prints or exits. A failure that concerns the model is an [*Error], and [errors.Is] tells
// its kind, such as [ErrInvalidInput].
package lathe
