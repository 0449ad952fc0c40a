#include "textflag.h"

// func transposeSquares(dst *uint32, dstStride int, src *uint32, srcStride, squares int)
TEXT ·transposeSquares(SB), NOSPLIT, $0-40
	MOVQ dst+0(FP), DI
	MOVQ dstStride+8(FP), R8
	MOVQ src+16(FP), SI
	MOVQ srcStride+24(FP), R9
	MOVQ squares+32(FP), CX
	SHLQ $2, R8
	SHLQ $2, R9
	LEAQ (R8)(R8*2), R10
	LEAQ (R9)(R9*2), R11

square:
	MOVUPS   (SI), X0
	MOVUPS   (SI)(R9*1), X1
	MOVUPS   (SI)(R9*2), X2
	MOVUPS   (SI)(R11*1), X3
	MOVAPS   X0, X4
	MOVAPS   X2, X5
	UNPCKLPS X1, X0
	UNPCKHPS X1, X4
	UNPCKLPS X3, X2
	UNPCKHPS X3, X5
	MOVAPS   X0, X1
	MOVAPS   X4, X3
	UNPCKLPD X2, X0
	UNPCKHPD X2, X1
	UNPCKLPD X5, X4
	UNPCKHPD X5, X3
	MOVUPS   X0, (DI)
	MOVUPS   X1, (DI)(R8*1)
	MOVUPS   X4, (DI)(R8*2)
	MOVUPS   X3, (DI)(R10*1)
	ADDQ     $16, SI
	LEAQ     (DI)(R8*4), DI
	DECQ     CX
	JNZ      square
	RET
