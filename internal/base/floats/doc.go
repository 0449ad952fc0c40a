// Package floats holds the number formats that Go lacks, from float16 down to 4 bits, and a precise power.
package floats
