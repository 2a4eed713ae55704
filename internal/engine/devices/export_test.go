package devices

// Runs counts the calls of upstream's allocator.
func (x *Index) Runs() int { return x.runs }

// Evaluations counts the runs of CEL that the index itself has made.
func (x *Index) Evaluations() (n int) {
	for _, s := range x.selectors {
		n += len(s.byLook)
	}
	return n
}
