package amd64

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"

	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
)

// disassemble returns a program's instructions, without the two that end every kernel.
func disassemble(t *testing.T, instrs ...vec.Instr) string {
	t.Helper()
	return disassembleFor(t, AVX2, instrs...)
}

func disassembleFor(t *testing.T, m vec.Machine, instrs ...vec.Instr) string {
	t.Helper()
	code := Encode(&vec.Program{Instrs: instrs}, m)
	var lines []string
	for !bytes.HasPrefix(code, epilogue) {
		inst, err := x86asm.Decode(code, 64)
		if err != nil {
			t.Fatalf("% x: %v", code, err)
		}
		lines, code = append(lines, x86asm.IntelSyntax(inst, 0, nil)), code[inst.Len:]
	}
	return strings.NewReplacer("ymmword ptr ", "", "xmmword ptr ", "").Replace(strings.Join(lines, "; "))
}

var scalarNames = strings.Fields("rax rcx rdx rbx rsi r8 r9 r10 r11 r12 r13 r14 r15")

func TestVectorOpsInEveryRegister(t *testing.T) {
	forms := []struct {
		op   vec.Op
		imm  int64
		text string
	}{
		{vec.OpAdd, 0, "vaddps D, A, B"}, {vec.OpSub, 0, "vsubps D, A, B"}, {vec.OpMul, 0, "vmulps D, A, B"},
		{vec.OpDiv, 0, "vdivps D, A, B"},
		{vec.OpGreaterOr, 0, "vmaxps D, A, B"}, {vec.OpLessOr, 0, "vminps D, A, B"}, {vec.OpSqrt, 0, "vsqrtps D, A"},
		{vec.OpAnd, 0, "vandps D, A, B"}, {vec.OpOr, 0, "vorps D, A, B"}, {vec.OpXor, 0, "vxorps D, A, B"},
		{vec.OpAndNot, 0, "vandnps D, B, A"},
		{vec.OpIntAdd, 0, "vpaddd D, A, B"}, {vec.OpIntSub, 0, "vpsubd D, A, B"}, {vec.OpIntMul, 0, "vpmulld D, A, B"},
		{vec.OpIntMax, 0, "vpmaxsd D, A, B"}, {vec.OpIntMin, 0, "vpminsd D, A, B"},
		{vec.OpIntEqual, 0, "vpcmpeqd D, A, B"}, {vec.OpIntGreater, 0, "vpcmpgtd D, A, B"},
		{vec.OpToInt, 0, "vcvttps2dq D, A"}, {vec.OpToFloat, 0, "vcvtdq2ps D, A"}, {vec.OpMove, 0, "vmovaps D, A"},
		{vec.OpShiftLeft, 23, "vpslld D, A, 0x17"}, {vec.OpShiftRight, 31, "vpsrad D, A, 0x1f"},
		{vec.OpRound, int64(vec.Down), "vroundps D, A, 0x9"}, {vec.OpCompare, int64(vec.Less), "vcmpps D, A, B, 0x11"},
		{vec.OpSelect, 0, "vblendvps D, C, B, A"},
		{vec.OpSwap, 1, "vpermilps D, A, 0xb1"}, {vec.OpSwap, 2, "vpermilps D, A, 0x4e"},
		{vec.OpSwap, 4, "vperm2f128 D, A, A, 0x1"},
		{vec.OpMulAdd, 0, "vmovaps D, C; vfmadd231ps D, A, B"}, {vec.OpMulSub, 0, "vmovaps D, C; vfnmadd231ps D, A, B"},
	}
	for _, form := range forms {
		for first := range 16 {
			reg := func(n int) vec.Reg { return vec.Reg((first+5*n)%16 + 1) }
			name := func(n int) string { return fmt.Sprint("ymm", reg(n)-1) }
			want := strings.NewReplacer("D", name(0), "A", name(1), "B", name(2), "C", name(3)).Replace(form.text)
			instr := vec.Instr{Op: form.op, Imm: form.imm, Dst: reg(0), A: reg(1), B: reg(2), C: reg(3)}
			if got := disassemble(t, instr); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestAddressesFromEveryBase(t *testing.T) {
	whole := vec.Access{Lanes: 8, Size: 4, Stride: 4}
	for i, base := range scalarNames {
		for _, offset := range []int64{0, 4, -128, 127, 128, -129, 1 << 20} {
			address := fmt.Sprintf("[%s%+#x]", base, offset)
			if offset == 0 {
				address = "[" + base + "]"
			}
			got := disassemble(t,
				vec.Instr{Op: vec.OpLoad, Dst: 10, A: vec.Reg(i + 1), Imm: offset, Access: whole},
				vec.Instr{Op: vec.OpStore, B: 2, A: vec.Reg(i + 1), Imm: offset, Access: whole},
				vec.Instr{Op: vec.OpPrefetch, A: vec.Reg(i + 1), Imm: offset})
			form := "vmovups ymm9, @; vmovups @, ymm1; prefetcht1 zmmword ptr @"
			if want := strings.ReplaceAll(form, "@", address); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestSequences(t *testing.T) {
	access := func(lanes, size, stride int32) vec.Access {
		return vec.Access{Lanes: lanes, Size: size, Stride: stride}
	}
	for want, instrs := range map[string][]vec.Instr{
		"vfmadd213ps ymm0, ymm1, ymm2":  {{Op: vec.OpMulAdd, Dst: 1, A: 1, B: 2, C: 3}},
		"vfnmadd213ps ymm1, ymm0, ymm2": {{Op: vec.OpMulSub, Dst: 2, A: 1, B: 2, C: 3}},
		"vfmadd231ps ymm2, ymm2, ymm1":  {{Op: vec.OpMulAdd, Dst: 3, A: 3, B: 2, C: 3}},

		"vxorps xmm9, xmm9, xmm9": {{Op: vec.OpConst, Dst: 10}},
		// From RIP, which x86asm leaves out after VEX.
		"vbroadcastss ymm0, dword ptr [0x37]":      {{Op: vec.OpConst, Dst: 1, Imm: 7}},
		"vmovd xmm0, r8d; vbroadcastss ymm0, xmm0": {{Op: vec.OpSplat, Dst: 1, A: 6}},
		"vmovups [rdi+0x200], ymm15":               {{Op: vec.OpSpill, A: 16, Imm: 512}},
		"mov r15, qword ptr [rdi+0x18]":            {{Op: vec.OpArg, Dst: 13, Imm: 2}},
		"mov qword ptr [rdi+0x200], r9":            {{Op: vec.OpSpillScalar, A: 7, Imm: 512}},
		"mov rcx, 0x5; lea r12, ptr [rcx-0x8]": {
			{Op: vec.OpSet, Dst: 2, Imm: 5}, {Op: vec.OpOffset, Dst: 10, A: 2, Imm: -8},
		},
		"test r8, r8; jz .+0x9; dec r8; jnz .-0x9": {
			{Op: vec.OpLoop, A: 6}, {Op: vec.OpCountDown, Dst: 6, A: 6}, {Op: vec.OpRepeat},
		},
		"vbroadcastss ymm0, dword ptr [rax]": {{Op: vec.OpLoad, Dst: 1, A: 1, Access: access(8, 4, 0)}},
		"vpmovzxbd ymm0, qword ptr [rax]":    {{Op: vec.OpLoad, Dst: 1, A: 1, Access: access(8, 1, 1)}},

		"movsxd rdx, dword ptr [rcx+0x4]; mov r8, rax; add r8, rdx": {
			{Op: vec.OpIndexed, Dst: 6, A: 1, B: 2, Temp: 3, Imm: 4},
		},
		"vmovmskps r8d, ymm1; and r8, 0x7; or qword ptr [rdi], r8": {
			{Op: vec.OpFlag, A: 2, Temp: 6, Access: access(3, 0, 0)},
		},
		"vpextrb byte ptr [rax], xmm1, 0x0; vpextrb byte ptr [rax+0x3], xmm1, 0x4": {
			{Op: vec.OpStore, A: 1, B: 2, Access: access(2, 1, 3)},
		},

		"vmovss xmm0, dword ptr [rax]; vinsertps xmm0, xmm0, dword ptr [rax-0x4], 0x10": {
			{Op: vec.OpLoad, Dst: 1, A: 1, Access: access(2, 4, -4)},
		},
		"vmovups xmm0, [rax]; vmovsd xmm8, qword ptr [rax+0x10]; vinsertf128 ymm0, ymm0, xmm8, 0x1": {
			{Op: vec.OpLoad, Dst: 1, A: 1, Temp: 9, Access: access(6, 4, 4)},
		},
		"vmovups [rax], xmm0; vextractf128 xmm8, ymm0, 0x1; " +
			"vmovsd qword ptr [rax+0x10], xmm8; vextractps dword ptr [rax+0x18], xmm8, 0x2": {
			{Op: vec.OpStore, B: 1, A: 1, Temp: 9, Access: access(7, 4, 4)},
		},
	} {
		if got := disassemble(t, instrs...); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
