package main

import "bytes"

// A value is JSON as it was sent. A long conversation is megabytes a request, of which little matters, so it is
// skipped through and not decoded. Nothing is validated: bad input only ends the walk early.
type value []byte

// An object is keys and values in turn.
type object []value

// items returns an array's elements.
func (v value) items() (all []value) {
	for i := skipSpace(v, 1); i < len(v) && v[i] != '}' && v[i] != ']'; {
		end := skipValue(v, i)
		all = append(all, bytes.TrimSpace(v[i:end]))
		i = skipSpace(v, end)
	}
	return all
}

func (v value) object() object { return v.items() }

// each returns one field of every object in an array.
func (v value) each(key string) (all []value) {
	for _, item := range v.items() {
		all = append(all, item.object().get(key))
	}
	return all
}

// is compares with a string that needs no escapes.
func (v value) is(text string) bool { return string(bytes.Trim(v, `"`)) == text }

// get returns nil for a missing key.
func (o object) get(key string) value {
	for i := 0; i+1 < len(o); i += 2 {
		if o[i].is(key) {
			return o[i+1]
		}
	}
	return nil
}

func skipSpace(b []byte, i int) int {
	for i < len(b) && (b[i] <= ' ' || b[i] == ',' || b[i] == ':') {
		i++
	}
	return i
}

// skipString returns the index just past the string that opens at b[i].
func skipString(b []byte, i int) int {
	for i++; ; i++ {
		j := bytes.IndexByte(b[i:], '"')
		if j < 0 {
			return len(b)
		}
		i += j
		k := i
		for b[k-1] == '\\' {
			k--
		}
		if (i-k)%2 == 0 {
			return i + 1
		}
	}
}

// skipValue returns the index just past the value that starts at b[i].
func skipValue(b []byte, i int) int {
	for depth := 0; i < len(b); {
		switch b[i] {
		case '"':
			if i = skipString(b, i); depth == 0 {
				return i
			}
			continue
		case '{', '[':
			depth++
		case '}', ']':
			if depth == 0 {
				return i
			}
			if depth--; depth == 0 {
				return i + 1
			}
		case ',':
			if depth == 0 {
				return i
			}
		}
		i++
	}
	return i
}
