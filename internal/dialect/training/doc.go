// Package training defines the ops that only training needs: custom gradients and tapes.
package training
