package runner

// pause tells the processor that this thread spins, so that the other thread of its core runs faster.
func pause()
