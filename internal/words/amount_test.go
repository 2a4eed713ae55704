package words

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

func TestAmountRoundsOnlyLongCountsOfBytes(t *testing.T) {
	for _, c := range [][2]string{
		{Amount(v1.ResourceMemory, 1288490189), "1.2Gi"},
		{Amount(v1.ResourceMemory, 1536<<20), "1536Mi"},
		{Amount(v1.ResourceMemory, 500e6), "500M"},
		{Amount(v1.ResourceEphemeralStorage, 76224326324), "70.99Gi"},
		{Amount(v1.ResourceCPU, 12345), "12345m"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}
