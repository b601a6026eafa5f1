package flow

// An arena holds a batch's many small encodings in a few allocations. What it keeps never changes.
type arena struct{ spare []byte }

// free returns an empty slice to append one encoding to, which then goes to keep.
func (a *arena) free() []byte {
	if cap(a.spare) < 256 {
		a.spare = make([]byte, 0, 8<<10)
	}
	return a.spare
}

func (a *arena) keep(data []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	a.spare = data[len(data):]
	return data[:len(data):len(data)], nil
}
