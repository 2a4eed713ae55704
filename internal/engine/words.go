package engine

// Words are a message in its parts.
type Words struct {
	Reasons    string
	Preemption string // what came of that, if the message says
}

func (w Words) String() string {
	if w.Preemption == "" {
		return w.Reasons
	}
	return w.Reasons + " preemption: " + w.Preemption
}

// Words returns the parts of Message.
func (f *Failure) Words() Words {
	words := Words{f.Summary(), f.Ineligible + f.Found}
	if words.Preemption == "" && len(f.Preemption) > 0 {
		words.Preemption = f.noneAvailable(histogram(f.Preemption))
	}
	return words
}
