package arm64

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"

	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
)

func disassemble(t *testing.T, instrs ...vec.Instr) string {
	t.Helper()
	var lines []string
	for code := Encode(&vec.Program{Instrs: instrs}, NEON); binary.LittleEndian.Uint32(code) != ret; code = code[4:] {
		inst, err := arm64asm.Decode(code)
		if err != nil {
			t.Fatalf("% x: %v", code[:4], err)
		}
		lines = append(lines, arm64asm.GNUSyntax(inst))
	}
	return strings.NewReplacer(".4s", "", ".16b", "").Replace(strings.Join(lines, "; "))
}

func TestVectorOpsInEveryRegister(t *testing.T) {
	for text, instr := range map[string]vec.Instr{
		"fadd D, A, B": {Op: vec.OpAdd},
		"fsub D, A, B": {Op: vec.OpSub}, "fmul D, A, B": {Op: vec.OpMul}, "fdiv D, A, B": {Op: vec.OpDiv},
		"fmax D, A, B": {Op: vec.OpMax}, "fmin D, A, B": {Op: vec.OpMin}, "fsqrt D, A": {Op: vec.OpSqrt},
		"and D, A, B": {Op: vec.OpAnd},
		"orr D, A, B": {Op: vec.OpOr}, "eor D, A, B": {Op: vec.OpXor}, "bic D, A, B": {Op: vec.OpAndNot},
		"add D, A, B": {Op: vec.OpIntAdd}, "sub D, A, B": {Op: vec.OpIntSub}, "mul D, A, B": {Op: vec.OpIntMul},
		"smax D, A, B": {Op: vec.OpIntMax}, "smin D, A, B": {Op: vec.OpIntMin},
		"cmeq D, A, B": {Op: vec.OpIntEqual}, "cmgt D, A, B": {Op: vec.OpIntGreater},
		"fcvtzs D, A": {Op: vec.OpToInt}, "fcvtns D, A": {Op: vec.OpRoundToInt}, "scvtf D, A": {Op: vec.OpToFloat},
		"shl D, A, #23": {Op: vec.OpShiftLeft, Imm: 23}, "sshr D, A, #31": {Op: vec.OpShiftRight, Imm: 31},
		"frintm D, A":   {Op: vec.OpRound, Imm: int64(vec.Down)},
		"fcmgt D, B, A": {Op: vec.OpCompare, Imm: int64(vec.Less)},
		"rev64 D, A":    {Op: vec.OpSwap, Imm: 1}, "ext D, A, A, #8": {Op: vec.OpSwap, Imm: 2},
		"mov D, C; fmla D, A, B": {Op: vec.OpMulAdd},
		"mov D, C; fmls D, A, B": {Op: vec.OpMulSub}, "mov D, A; bsl D, B, C": {Op: vec.OpSelect},

		"smull v31, A.4h, B.4h; smull2 D, A.8h, B.8h; addp D, v31, D": {Op: vec.OpMulPairs},
	} {
		for first := range NEON.Vectors {
			reg := func(n int) vec.Reg { return vec.Reg((first+9*n)%NEON.Vectors + 1) }
			name := func(n int) string { return fmt.Sprint("v", reg(n)-1) }
			instr.Dst, instr.A, instr.B, instr.C = reg(0), reg(1), reg(2), reg(3)
			registers := strings.NewReplacer("D", name(0), "A", name(1), "B", name(2), "C", name(3))
			if got, want := disassemble(t, instr), registers.Replace(text); got != want {
				t.Errorf("got %q, want %q", got, want)
				break
			}
		}
	}
}

func TestAddressesAndLoops(t *testing.T) {
	whole := vec.Access{Lanes: 4, Size: 4, Stride: 4}
	for want, instrs := range map[string][]vec.Instr{
		"ldr q0, [x1,#65520]": {
			{Op: vec.OpLoad, Dst: 1, A: 1, Imm: 65520, Access: whole},
		},
		"sub x16, x19, #0x4; str q1, [x16]": {
			{Op: vec.OpStore, B: 2, A: 16, Imm: -4, Access: whole},
		},
		"add x2, x1, #0x1, lsl #12; add x2, x2, #0x1": {{Op: vec.OpOffset, Dst: 2, A: 1, Imm: 4097}},
		"add x3, x1, x2":           {{Op: vec.OpSum, Dst: 3, A: 1, B: 2}},
		"prfm pldl1keep, [x1,#64]": {{Op: vec.OpPrefetchNear, A: 1, Imm: 64}},
		"ld1r {v0}, [x1]": {
			{Op: vec.OpLoad, Dst: 1, A: 1, Access: vec.Access{Lanes: 4, Size: 4}},
		},
		"cbz x1, .+0xc; subs x1, x1, #0x1; b.ne .+0xfffffffffffffffc": {
			{Op: vec.OpLoop, A: 1}, {Op: vec.OpCountDown, Dst: 1, A: 1}, {Op: vec.OpRepeat},
		},
	} {
		if got := disassemble(t, instrs...); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
