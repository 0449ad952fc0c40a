#include "textflag.h"

// func combineAVX(sums *lanes, factors *float32, factorStride int, rows *float32, rowStride, count int)
TEXT ·combineAVX(SB), NOSPLIT, $0-48
	MOVQ   sums+0(FP), DI
	MOVQ   factors+8(FP), AX
	MOVQ   factorStride+16(FP), BX
	MOVQ   rows+24(FP), SI
	MOVQ   rowStride+32(FP), DX
	MOVQ   count+40(FP), CX
	VXORPS Y0, Y0, Y0
	VXORPS Y1, Y1, Y1
	VXORPS Y2, Y2, Y2
	VXORPS Y3, Y3, Y3

row:
	VBROADCASTSS (AX), Y4
	VMULPS       (SI), Y4, Y5
	VMULPS       32(SI), Y4, Y6
	VMULPS       64(SI), Y4, Y7
	VMULPS       96(SI), Y4, Y8
	VADDPS       Y5, Y0, Y0
	VADDPS       Y6, Y1, Y1
	VADDPS       Y7, Y2, Y2
	VADDPS       Y8, Y3, Y3
	LEAQ         (AX)(BX*4), AX
	LEAQ         (SI)(DX*4), SI
	DECQ         CX
	JNZ          row

	VMOVUPS Y0, (DI)
	VMOVUPS Y1, 32(DI)
	VMOVUPS Y2, 64(DI)
	VMOVUPS Y3, 96(DI)
	VZEROUPPER
	RET
