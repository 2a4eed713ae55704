package rawjson

import "bytes"

// KeepOwned appends to dst what the shape keeps of a set of fields, written as in
// managedFields. It appends nothing if no field is left.
func (s *Shape) KeepOwned(dst, fields []byte) ([]byte, error) {
	v := sieve{in: fields, out: dst}
	if start := SkipSpace(fields, 0); start == len(fields) || v.owned(s, start, 0) < 0 {
		return nil, ErrSyntax
	}
	return v.out, nil
}

// owned writes nothing for a set that loses all its members, since an empty one would mean the whole field.
func (v *sieve) owned(s *Shape, i, depth int) int {
	if v.in[i] != '{' || depth > MaxDepth {
		return -1
	}
	if s == nil {
		return v.keep(nil, i, depth)
	}
	start, members := len(v.out), 0
	v.out = append(v.out, '{')
	c := enter(v.in, i)
	for ; c.next(); members++ {
		inner, kept := s, true // an item of a list, or the field itself
		if name, isField := bytes.CutPrefix(Text(c.name), []byte("f:")); isField {
			inner, kept = s.find(name)
		}
		if !kept {
			c.at = End(v.in, c.at)
			continue
		}
		mark := v.begin(c.name)
		value := len(v.out)
		if c.at = v.owned(inner, c.at, depth+1); len(v.out) == value {
			v.out = v.out[:mark]
		} else {
			v.out = append(v.out, ',')
		}
	}
	emptied := members > 0 && len(v.out) == start+1 && len(s.fields)+len(s.prefixes) > 0
	end := v.end(&c)
	if emptied {
		v.out = v.out[:start]
	}
	return end
}
