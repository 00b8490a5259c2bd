package hosts

import (
	"net/netip"
	"slices"
)

// public reports whether an address belongs to a host on the internet.
func public(address netip.Addr) bool {
	address = address.Unmap()
	in := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(address) }
	raw := address.As16()
	switch {
	case address.Is4():
		return address.IsGlobalUnicast() && !address.IsPrivate() && !slices.ContainsFunc([]string{
			"0.0.0.0/8", "240.0.0.0/4", // reserved
			"100.64.0.0/10",                  // carrier-grade NAT
			"192.0.0.0/24", "192.88.99.0/24", // protocols
			"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", // documentation
			"198.18.0.0/15",    // benchmarks
			"168.63.129.16/32", // Azure's channel to the machine's host
		}, in)
	case in("64:ff9b::/96"): // NAT64, by which an IPv6-only network reaches any IPv4 host
		return public(netip.AddrFrom4([4]byte(raw[12:])))
	}
	return in("2000::/3") && !slices.ContainsFunc([]string{
		"2001::/23",                  // protocols, Teredo among them
		"2002::/16",                  // 6to4
		"2001:db8::/32", "3fff::/20", // documentation
	}, in)
}
