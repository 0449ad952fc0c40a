package cpu

import "github.com/klauspost/cpuid/v2"

// cacheSize returns the bytes of a core's second-level cache, within the range that planning was tuned on.
func cacheSize() int { return min(max(cpuid.CPU.Cache.L2, 512<<10), 2<<20) }
