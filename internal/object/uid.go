package object

import (
	"encoding/hex"

	"k8s.io/apimachinery/pkg/types"
)

// An identity holds its UID in sixteen bytes of its own, where the text would take three times that.
// Its uidForm is the length of a UID that is so short, or one of these.
const (
	uuidForm = 17 + iota // what an API server makes
	longForm             // in its history
)

// uuidGroups are the bytes that a UUID spells between its dashes.
var uuidGroups = [...]int{4, 2, 2, 2, 6}

const uuidLength = 36

// UID returns what [SetUID] was given.
func (id *Identity) UID() types.UID {
	switch id.uidForm {
	case longForm:
		return id.history.uid
	case uuidForm:
		text, rest := make([]byte, 0, uuidLength+1), id.uid[:]
		for _, n := range uuidGroups {
			text, rest = append(hex.AppendEncode(text, rest[:n]), '-'), rest[n:]
		}
		return types.UID(text[:uuidLength])
	}
	return types.UID(id.uid[:id.uidForm])
}

// HasUID reports whether it has any.
func (id *Identity) HasUID() bool { return id.uidForm != 0 }

// SetUID gives an identity its UID, once.
func SetUID[Text ~string | []byte](id *Identity, text Text) {
	switch {
	case len(text) <= len(id.uid):
		id.uidForm = uint8(copy(id.uid[:], text))
	case packUUID(&id.uid, text):
		id.uidForm = uuidForm
	default:
		id.uidForm, id.ownHistory().uid = longForm, types.UID(text)
	}
}

// packUUID reports false unless the text is as [Identity.UID] would spell it.
func packUUID[Text ~string | []byte](uid *[16]byte, text Text) bool {
	if len(text) != uuidLength {
		return false
	}
	var seen byte
	at, n := 0, 0
	for _, group := range uuidGroups {
		if at > 0 && text[at-1] != '-' {
			return false
		}
		for range group {
			high, low := hexValues[text[at]], hexValues[text[at+1]]
			uid[n], seen = high<<4|low, seen|high|low
			at, n = at+2, n+1
		}
		at++
	}
	return seen < 16
}

// hexValues has 16 for what is no lower-case digit.
var hexValues = func() (values [256]byte) {
	for c := range values {
		values[c] = 16
	}
	for value, c := range []byte("0123456789abcdef") {
		values[c] = byte(value)
	}
	return values
}()
