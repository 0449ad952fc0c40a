// Package vec is the language in which kernels are generated: straight-line vector code and counted
// loops, over any number of virtual registers. It knows no instruction set. Allocate maps a program
// onto a machine's registers, and an encoder turns that into machine code.
//
// A vector has 32-bit lanes that hold floats, integers or masks (all ones or all zeros). A kernel's
// only state is its frame: a block of memory with its arguments, a flag, and room for spills.
package vec

// Machine describes a target.
type Machine struct {
	Lanes   int // 32-bit lanes in a vector.
	Vectors int // Vector registers.
	Scalars int // General registers that a kernel may use, besides the one that points to its frame.
	// Masked machines load and store any number of adjacent lanes at once.
	Masked bool
	// QuickMax means that OpMax and OpMin are single instructions.
	QuickMax bool
	// LooksUp means that the machine has OpTable and OpLookUp, on at least 8 lanes.
	LooksUp bool
	// PicksBytes means that the machine has OpJoinHalves and OpPickBytes, on 16 lanes.
	PicksBytes bool
	// PairDots and ByteDots mean that the machine has OpDotPairs and OpDotBytes.
	PairDots, ByteDots bool
}

// The layout of a frame, in bytes.
const (
	FlagOffset  = 0   // A 32-bit word, set by Flag.
	ArgsOffset  = 8   // 64-bit words.
	SpillOffset = 512 // Spilled registers.
	MaxArgs     = (SpillOffset - ArgsOffset) / 8
)

// Reg is a register: virtual before allocation and the machine's after it. Both count from 1.
type Reg int32

// Op is an operation. Its comment states what it does with an instruction's fields.
type Op int32

// Operations on scalars, and control.
const (
	OpArg            Op = iota // Dst = argument Imm.
	OpSet                      // Dst = Imm.
	OpOffset                   // Dst = A + Imm.
	OpSum                      // Dst = A + B.
	OpIndexed                  // Dst = A + the int32 at address B + Imm.
	OpProduct                  // Dst = A·B.
	OpGreatest                 // Dst = the greater of A and B.
	OpLeastUnsigned            // Dst = the lesser of A and B, taken as unsigned.
	OpAtMostUnsigned           // Dst = 1 if A ≤ B, taken as unsigned, and else 0.
	OpLoadScalar               // Dst = the integer at address A, of 1 to 8 bytes by Access.
	OpLoop                     // Starts a loop. If A is set, the loop is skipped when A is 0.
	OpCountDown                // Dst = A - 1, for the OpRepeat that follows.
	OpRepeat                   // Ends a loop, going round again unless the count reached 0.
	OpPrefetch                 // Asks for the memory at A + Imm, which need not exist.
	OpPrefetchNear             // The same, into the first-level cache.
	OpFillScalar               // Dst = the frame's word at byte Imm.
	OpSpillScalar              // The frame's word at byte Imm = A.
)

// Operations on vectors.
const (
	OpConst     Op = iota + 32 // Every lane = the bits in Imm.
	OpLaneIndex                // Lane i = the integer i.
	OpTable                    // Lane i = entry i of the Table in Imm.
	OpSplat                    // Every lane = the low 32 bits of the scalar A.
	OpLoad                     // Dst = the memory at A + Imm, by Access.
	OpStore                    // The memory at A + Imm = B, by Access.
	OpFill                     // Dst = the frame's vector at byte Imm.
	OpSpill                    // The frame's vector at byte Imm = A.
	OpFlag                     // Sets the frame's flag if one of the first Access.Lanes lanes of the mask A is set.
	OpMove
	OpSwap    // Lane i = lane i^Imm of A, where Imm is a power of two.
	OpShuffle // The lanes of A, by the Shuffle in Imm.
	OpLookUp  // The lanes of B that the low bits of those of A name.
	// These alternate the elements of A and B, from one half of each 128 bits. Machines that look up have them.
	OpZipLowBytes
	OpZipLowPairs
	OpZipHighPairs
	OpJoinHalves // The low half of A, and then that of B.
	OpPickBytes  // The bytes that those of C name, among those of A and then of B. It replaces the variable C.

	OpAdd
	OpSub
	OpMul
	OpDiv
	OpGreaterOr // A if A > B, else B: so B when either is NaN.
	OpLessOr    // A if A < B, else B.
	OpMax       // NaN if either is.
	OpMin
	OpMulAdd // C + A·B, rounded once.
	OpMulSub // C - A·B, rounded once.
	OpScale  // A·2^B for whole numbers B, or 0 where B < C. Only a Masked machine has it.
	OpSqrt
	OpRound      // To a whole number, by the Rounding in Imm.
	OpCompare    // A mask, by the Predicate in Imm.
	OpToInt      // Truncates. The result is not defined outside the range of int32.
	OpRoundToInt // As OpToInt, but rounds halves to even.
	OpToFloat
	OpToHalf      // The bits of the nearest float16.
	OpRoundToHalf // The value of the nearest float16.

	OpAnd
	OpOr
	OpXor
	OpAndNot // A and not B.
	OpSelect // B where the mask A is set, else C.

	OpIntAdd
	OpIntSub
	OpIntMul
	OpIntMax
	OpIntMin
	OpIntEqual
	OpIntGreater
	OpShiftLeft         // By Imm bits.
	OpShiftRight        // By Imm bits, keeping the sign.
	OpShiftRightLogical // By Imm bits.
	OpShiftRightPairs   // Each of the two int16 in a lane, by Imm bits.
	// These shift by the lanes of B. A count that is negative, or more than 31, shifts every bit out.
	OpShiftLeftBy
	OpShiftRightBy
	OpShiftRightLogicalBy

	OpMulPairs // The sum of the products of the two int16 in each lane of A and B.
	OpDotPairs // C + that.
	// C + the sum of the products of the four bytes in each lane of A and B. Those of B are signed. Those
	// of A are signed or not as the machine has it.
	OpDotBytes

	OpCount // Is no operation, but above them all.
)

// Rounding is a way to round to a whole number.
type Rounding int64

// The roundings.
const (
	ToEven Rounding = iota
	Down
	Up
	ToZero
)

// Predicate compares floats. Only NotEqual holds for NaN.
type Predicate int64

// The predicates.
const (
	Equal Predicate = iota
	Less
	LessEqual
	NotEqual
)

// Access describes which memory a load or a store touches. Nothing else is touched, so a vector can end
// where an array does. Lanes that a load leaves out hold anything.
type Access struct {
	Lanes int32
	// Size is the bytes in an element: 4, 2 or 1, or 8 for two lanes that a Masked machine repeats. A store's values must
	// fit, unless it saturates.
	Size   int32
	Stride int32  // Bytes from one lane's element to the next. A load with 0 fills every lane.
	Format Format // Of elements narrower than a lane.
}

// Format is how a load widens narrow elements.
type Format int32

// The formats.
const (
	Unsigned Format = iota
	Signed
	Half      // A float16, to a float32. A store takes its bits, as an unsigned integer.
	BytePairs // Two int8, to two int16. Only whole vectors are loaded so.
	// A Masked machine can store the nearest byte: to an int32, or to a uint32.
	SaturatedSigned
	SaturatedUnsigned
)

// maxOffset is the farthest that an instruction reaches from its pointer, before the lanes' stride.
const maxOffset = 1<<30 - 1

// Reaches reports whether one access can take some lanes that lie a number of bytes apart.
func Reaches(stride, lanes int) bool { return max(stride, -stride)*(lanes-1) <= maxOffset }

// Strided returns an access that Reaches.
func Strided(lanes, size, stride int) Access {
	if lanes == 1 && stride != 0 {
		stride = size // Any stride serves, and this one fits.
	}
	return Access{Lanes: int32(lanes), Size: int32(size), Stride: int32(stride)}
}

// Adjacent reports whether the elements follow one another.
func (a Access) Adjacent() bool { return a.Stride == a.Size }

// Single reports whether one element is touched.
func (a Access) Single() bool { return a.Stride == 0 || a.Lanes == 1 }

// Instr is one instruction. It has no padding, so its bytes identify it.
type Instr struct {
	Imm     int64
	Op      Op
	Dst     Reg
	A, B, C Reg
	Temp    Reg // A register that the encoder may overwrite.
	Access  Access
}

// Program is a kernel.
type Program struct {
	Instrs []Instr
	// FrameSize is the bytes of frame that the kernel needs, once registers are allocated.
	FrameSize int
	// FlushesDenormals lets the kernel take floats below 2⁻¹²⁶ for zero, on machines where they are slow.
	FlushesDenormals bool

	// Fleeting marks, once registers are allocated, the instructions whose result only the next one reads.
	Fleeting []bool

	isVector  []bool // By virtual register.
	allocator *allocator
}

func (p *Program) newReg(vector bool) Reg {
	p.isVector = append(p.isVector, vector)
	return Reg(len(p.isVector) - 1)
}
