package testenv

import (
	"encoding/binary"
	"slices"
)

// GGUF's types of value.
const (
	ggufUint32  uint32 = 4
	ggufInt32   uint32 = 5
	ggufFloat32 uint32 = 6
	ggufBool    uint32 = 7
	ggufString  uint32 = 8
	ggufArray   uint32 = 9
)

// A gguf builds a model file of version 3.
type gguf struct {
	keyCount, tensorCount uint64
	keys, index, data     []byte
}

func (g *gguf) text(key, v string)          { g.put(key, ggufString, v) }
func (g *gguf) number(key string, v int)    { g.put(key, ggufUint32, uint32(v)) }
func (g *gguf) float(key string, v float32) { g.put(key, ggufFloat32, v) }
func (g *gguf) off(key string)              { g.put(key, ggufBool, false) }

func (g *gguf) vocabulary(texts []string, kinds []int32) {
	g.put("tokenizer.ggml.token_type", ggufArray, ggufInt32, uint64(len(kinds)), kinds)
	g.put("tokenizer.ggml.tokens", ggufArray, ggufString, uint64(len(texts)))
	for _, text := range texts {
		g.keys = pack(g.keys, text)
	}
}

func (g *gguf) put(entry ...any) {
	g.keyCount++
	g.keys = pack(g.keys, entry...)
}

// tensors stores m under each name. A row fills a multiple of 32 bytes, so the data stays aligned.
func (g *gguf) tensors(m matrix, names ...string) {
	const dimensions, float32Type uint32 = 2, 0
	for _, name := range names {
		g.tensorCount++
		g.index = pack(g.index, name+".weight", dimensions, uint64(width), uint64(len(m)), float32Type, uint64(len(g.data)))
		g.data = pack(g.data, m)
	}
}

func (g *gguf) file() []byte {
	head := pack([]byte("GGUF"), uint32(3), g.tensorCount, g.keyCount, g.keys, g.index)
	return slices.Concat(head, make([]byte, -len(head)&31), g.data)
}

// pack appends strings, each after its length, and values of fixed size.
func pack(b []byte, values ...any) []byte {
	for _, v := range values {
		if s, ok := v.(string); ok {
			b, v = binary.LittleEndian.AppendUint64(b, uint64(len(s))), []byte(s)
		}
		var err error
		if b, err = binary.Append(b, binary.LittleEndian, v); err != nil {
			panic(err)
		}
	}
	return b
}
