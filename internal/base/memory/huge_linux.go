package memory

import "golang.org/x/sys/unix"

func adviseHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) } // It is only a hint.
