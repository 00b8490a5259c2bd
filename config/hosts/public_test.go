package hosts

import (
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: `1.1.1.1 100.63.255.255 100.128.0.0 172.32.0.1 223.255.255.1 ::ffff:8.8.8.8 64:ff9b::808:808
			2606:4700::1111 2001:4860:4860::8888`,
		false: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.9.9.9 168.63.129.16 169.254.169.254
			172.16.0.1 192.0.0.192 192.0.2.1 192.168.1.1 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255
			:: ::1 ::127.0.0.1 ::ffff:10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::7f00:1 64:ff9b:1::808:808 100::1 2001::1
			2001:db8::1 2002:7f00:1:: fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 2606:4700::1%eth0 fec0::1 ff02::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := public(netip.MustParseAddr(address)); got != want {
				t.Errorf("public(%s) = %v", address, got)
			}
		}
	}
	if public(netip.Addr{}) {
		t.Error("the zero address is public")
	}
}

func TestWrappingAnAddressGainsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		head := rapid.SampledFrom([]byte{0, 8, 10, 100, 127, 169, 172, 192, 198, 224}).Draw(t, "head")
		inner := netip.AddrFrom4([4]byte(append([]byte{head}, rapid.SliceOfN(rapid.Byte(), 3, 3).Draw(t, "rest")...)))
		for _, prefix := range []string{"::ffff:", "64:ff9b::"} {
			if outer := netip.MustParseAddr(prefix + inner.String()); public(outer) != public(inner) {
				t.Fatalf("%s and %s differ", outer, inner)
			}
		}
	})
}
