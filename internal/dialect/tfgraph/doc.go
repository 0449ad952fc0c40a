// Package tfgraph defines the ops of TensorFlow's tf_executor and tf_device dialects.
package tfgraph
