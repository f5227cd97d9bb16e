package gitrepo

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"sort"
)

const (
	maxDeltaDepth = 4095 // git's own limit
	maxPackCache  = 32 << 20

	packIndexMagic = "\xfftOc\x00\x00\x00\x02"
	packIndexNames = len(packIndexMagic) + 256*4 // where the names of the objects begin

	deltaByOffset = 6
	deltaByName   = 7
)

var (
	errBadPack = errors.New("its pack is malformed")
	packTypes  = map[byte]string{1: typeCommit, 2: typeTree, 3: typeBlob, 4: typeTag}
)

// A pack is an open pack file with its index, which is searched on disk since it can be large.
type pack struct {
	index, data *os.File
	hashSize    int64
	// fanout counts the objects whose first byte is less than each value.
	fanout [257]int64

	bases  map[int64]object // objects that deltas were applied to, by offset
	cached int
}

func openPack(root *os.Root, name string, f Format) (_ *pack, err error) {
	p := &pack{hashSize: int64(f.size()), bases: map[int64]object{}}
	header := make([]byte, packIndexNames)
	if p.index, err = openRegular(root, name+".idx"); err == nil {
		_, err = io.ReadFull(p.index, header)
	}
	if err == nil {
		p.data, err = openRegular(root, name+".pack")
	}
	if err != nil || !bytes.HasPrefix(header, []byte(packIndexMagic)) {
		p.close()
		return nil, errors.Join(errBadPack, err)
	}
	for i := range 256 {
		p.fanout[i+1] = int64(binary.BigEndian.Uint32(header[len(packIndexMagic)+4*i:]))
	}
	return p, nil
}

func (p *pack) close() {
	p.index.Close()
	p.data.Close()
}

// find returns the offset of an object in the pack.
func (p *pack) find(id ID) (offset int64, found bool) {
	want, _ := hex.DecodeString(string(id))
	buffer := make([]byte, p.hashSize)
	field := func(at, size int64) []byte {
		if _, err := p.index.ReadAt(buffer[:size], int64(packIndexNames)+at); err != nil {
			clear(buffer)
		}
		return buffer[:size]
	}
	first, count := p.fanout[want[0]], p.fanout[256]
	i, found := sort.Find(int(p.fanout[int(want[0])+1]-first), func(i int) int {
		return bytes.Compare(want, field((first+int64(i))*p.hashSize, p.hashSize))
	})
	if !found {
		return 0, false
	}
	// The names are followed by checksums, by offsets, and by the offsets that need eight bytes.
	offsets := count * (p.hashSize + 4)
	offset = int64(binary.BigEndian.Uint32(field(offsets+4*(first+int64(i)), 4)))
	if offset > math.MaxInt32 {
		offset = int64(binary.BigEndian.Uint64(field(offsets+4*count+8*(offset&math.MaxInt32), 8)) & math.MaxInt64)
	}
	return offset, true
}

func (p *pack) read(offset, limit int64, b *budget, depth int) (object, error) {
	if offset <= 0 || depth > maxDeltaDepth {
		return object{}, errBadPack
	}
	r := bufio.NewReader(io.NewSectionReader(p.data, offset, math.MaxInt64-offset))
	first, err := r.ReadByte()
	var more uint64
	if first&0x80 != 0 {
		more, err = binary.ReadUvarint(r)
	}
	if err != nil {
		return object{}, err
	}
	kind, size := first>>4&7, int64(min(more, maxObjectSize))<<4|int64(first&0xf)
	var base object
	if packTypes[kind] == "" {
		if base, err = p.readBase(r, kind, offset, b, depth); err != nil {
			return object{}, err
		}
	}
	inflated, err := zlib.NewReader(r)
	if err != nil {
		return object{}, err
	}
	data, err := readExactly(inflated, size, limit, b)
	if err != nil || base.kind == "" {
		return object{packTypes[kind], data}, err
	}
	data, err = applyDelta(base.data, data, limit, b)
	return object{base.kind, data}, err
}

// readBase returns the object to which the delta at offset applies.
func (p *pack) readBase(r *bufio.Reader, kind byte, offset int64, b *budget, depth int) (base object, err error) {
	switch kind {
	case deltaByOffset:
		var back int64
		back, err = readOffset(r)
		offset -= back
	case deltaByName:
		name := make([]byte, p.hashSize)
		_, err = io.ReadFull(r, name)
		offset, _ = p.find(ID(hex.EncodeToString(name)))
	default:
		err = errBadPack
	}
	if base, ok := p.bases[offset]; ok || err != nil {
		return base, err
	}
	if base, err = p.read(offset, maxObjectSize, b, depth+1); err != nil {
		return base, err
	}
	if p.cached += len(base.data); p.cached > maxPackCache {
		p.cached = len(base.data)
		clear(p.bases)
	}
	p.bases[offset] = base
	return base, nil
}

// applyDelta builds an object from instructions that copy part of base, or insert new bytes.
func applyDelta(base, delta []byte, limit int64, b *budget) ([]byte, error) {
	r := bytes.NewBuffer(delta)
	baseSize, _ := binary.ReadUvarint(r)
	size, err := binary.ReadUvarint(r)
	if err != nil || baseSize != uint64(len(base)) {
		return nil, errBadPack
	} else if err := b.spend(int64(min(size, math.MaxInt64)), limit); err != nil {
		return nil, err
	}
	result := make([]byte, 0, size)
	for r.Len() > 0 && uint64(len(result)) < size {
		op, _ := r.ReadByte()
		if op&0x80 == 0 {
			result = append(result, r.Next(int(op))...)
			continue
		}
		var fields uint64 // four bytes of offset and three of length, each present if its bit is set
		for bit := range 7 {
			if op&(1<<bit) != 0 {
				next, _ := r.ReadByte()
				fields |= uint64(next) << (8 * bit)
			}
		}
		from, length := fields&math.MaxUint32, fields>>32
		if length == 0 {
			length = 1 << 16
		}
		if from+length > baseSize {
			return nil, errBadPack
		}
		result = append(result, base[from:from+length]...)
	}
	if uint64(len(result)) != size {
		return nil, errBadPack
	}
	return result, nil
}

// readOffset reads git's big-endian variable-length integer.
func readOffset(r io.ByteReader) (int64, error) {
	value := int64(-1)
	for range 8 {
		b, err := r.ReadByte()
		if value = (value+1)<<7 | int64(b&0x7f); err != nil || b&0x80 == 0 {
			return value, err
		}
	}
	return 0, errBadPack
}

func appendOffset(data []byte, value int) []byte {
	start := len(data)
	data = append(data, byte(value&0x7f))
	for value >>= 7; value > 0; value >>= 7 {
		value--
		data = append(data, byte(value&0x7f)|0x80)
	}
	slices.Reverse(data[start:])
	return data
}
