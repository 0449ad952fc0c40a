package amd64

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tensorlathe/lathe/internal/backend/cpu/vec"
)

func TestAVX512InEveryRegister(t *testing.T) {
	access := func(lanes, size int32) vec.Access {
		return vec.Access{Lanes: lanes, Size: size, Stride: size, Format: vec.Signed}
	}
	saturating := func(f vec.Format) vec.Access { return vec.Access{Lanes: 16, Size: 1, Stride: 1, Format: f} }
	for text, instr := range map[string]vec.Instr{
		"vaddps D, A, B": {Op: vec.OpAdd}, "vdivps D, A, B": {Op: vec.OpDiv}, "vandnps D, B, A": {Op: vec.OpAndNot},
		"vpmulld D, A, B":  {Op: vec.OpIntMul},
		"vpmaddwd D, A, B": {Op: vec.OpMulPairs}, "vcvtps2dq D, A": {Op: vec.OpRoundToInt},
		"vpsrad D, A, 0x5":         {Op: vec.OpShiftRight, Imm: 5},
		"vrndscaleps D, A, 0x9":    {Op: vec.OpRound, Imm: int64(vec.Down)},
		"vshuff32x4 D, A, A, 0x4e": {Op: vec.OpSwap, Imm: 8},

		"vmovaps D, C; vfmadd231ps D, A, B":                     {Op: vec.OpMulAdd},
		"vpdpbusd C, A, B; vmovaps D, C":                        {Op: vec.OpDotBytes},
		"vpdpwssd C, A, B; vmovaps D, C":                        {Op: vec.OpDotPairs},
		"vcmpps k1, A, B, 0x11; vpmovm2d D {k1}":                {Op: vec.OpCompare, Imm: int64(vec.Less)},
		"vmovaps D, A; vpternlogd D, B, C, 0xca":                {Op: vec.OpSelect},
		"vcmpordps k1, A, A; vmovaps D, A; vmaxps D {k1}, A, B": {Op: vec.OpMax},

		"vmovups D, zmmword ptr [rax+0x1fc0]":  {Op: vec.OpLoad, Imm: 127 * 64, Access: access(16, 4)},
		"vmovups D, zmmword ptr [rax+0x4]":     {Op: vec.OpLoad, Imm: 4, Access: access(16, 4)},
		"vpmovsxbd D, [rax-0x20]":              {Op: vec.OpLoad, Imm: -32, Access: access(16, 1)},
		"vbroadcastss D, dword ptr [rax+0x10]": {Op: vec.OpLoad, Imm: 16, Access: access(1, 4)},
		"vpmovdw [rax+0x40] {k2}, B":           {Op: vec.OpStore, Imm: 64, Access: access(9, 2)},
		"vpmovsxwd D {k2} {z}, [rax]":          {Op: vec.OpLoad, Access: access(9, 2)},
		"vpmovusdb [rax+0x40], B":              {Op: vec.OpStore, Imm: 64, Access: saturating(vec.SaturatedUnsigned)},
		"vpmovsdb [rax+0x40], B":               {Op: vec.OpStore, Imm: 64, Access: saturating(vec.SaturatedSigned)},
		"vpunpcklbw D, A, B":                   {Op: vec.OpZipLowBytes}, "vpunpcklwd D, A, B": {Op: vec.OpZipLowPairs},
		"vpunpckhwd D, A, B":             {Op: vec.OpZipHighPairs},
		"vpermi2b C, A, B; vmovaps D, C": {Op: vec.OpPickBytes},
	} {
		for first := range 32 {
			reg := func(n int) vec.Reg { return vec.Reg((first+9*n)%32 + 1) }
			name := func(n int) string { return fmt.Sprint("zmm", reg(n)-1) }
			if instr.Dst, instr.A, instr.B, instr.C = reg(0), reg(1), reg(2), reg(3); instr.Access.Size > 0 {
				instr.A = 1
			}
			registers := strings.NewReplacer("D", name(0), "A", name(1), "B", name(2), "C", name(3))
			want, got := registers.Replace(text), disassembleFor(t, AVX512, instr)
			if strings.HasPrefix(got, "kmovw k2") {
				_, got, _ = strings.Cut(got, "; ")
			}
			if got != want {
				t.Errorf("got %q, want %q", got, want)
				break
			}
		}
	}
}

func TestDotsOfAVX2(t *testing.T) {
	// The disassembler lacks AVX-VNNI. These are VEX.256.66.0F38.W0 50 and 52, on ymm0, ymm1 and ymm2.
	for op, want := range map[vec.Op]string{vec.OpDotBytes: "c4e27550c2", vec.OpDotPairs: "c4e27552c2"} {
		code := Encode(&vec.Program{Instrs: []vec.Instr{{Op: op, Dst: 1, A: 2, B: 3, C: 1}}}, AVX2)
		if got := fmt.Sprintf("%x", code[:5]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
