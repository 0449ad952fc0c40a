// Package eager computes with tensors directly: op by op, or by tracing a Go function into a compiled one. It
// also takes gradients, and fine-tunes a loaded model.
//
// A [Tensor] is an immutable handle to a value on a [Device]. There is a function for each of TensorFlow's
// ops on tensors, which runs on the device of its operands.
//
// Errors are values. An op that fails gives a tensor that holds the error, and every op on that tensor
// passes it on, so a formula needs one check at its end:
//
//	y, err := eager.Relu(eager.AddV2(eager.MatMul(x, w), b)).Value()
//
// Everything here is safe for concurrent use, except the tensors within a function that is being traced.
package eager

//go:generate go run ../internal/dev/genops ops.go
