// Package lathe runs TensorFlow models and converts them, in pure Go.
//
// [Load] opens a SavedModel, a frozen GraphDef, a .tflite file or StableHLO, and [Model.Call] runs it on the
// tensors of package [github.com/tensorlathe/lathe/tensor]. A model is compiled for the shapes that it is
// called with, so the first call with a new shape is slower than the rest. [Convert] writes a model as
// TFLite or MLIR.
//
// Nothing here panics, prints or exits. A failure that concerns the model is an [*Error].
package lathe

import "github.com/tensorlathe/lathe/internal/base/diag"

// Error is a refusal or a failure. Its fields are Where, the name of the model's node if one is at fault;
// Message, the cause; Notes, further facts; and Fix, the next step.
type Error = diag.Error
