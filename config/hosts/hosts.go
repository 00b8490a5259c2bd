// Package hosts matches hosts against the [sandbox] hosts setting, and makes the connections that it allows.
package hosts

import (
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

const localhost = "localhost"

// A Host is where a connection goes.
type Host struct {
	// Name is a domain in lower-case ASCII with no final dot, or an IP address in its shortest form.
	Name string
	// Port is zero if none was given.
	Port uint16
}

var errMalformed = errors.New(`write a host such as "example.com", "*.example.com" or "127.0.0.1:5432", with no scheme or path`)

// Parse reads a name or an IP address, with or without a port.
func Parse(text string) (Host, error) {
	name, port, err := net.SplitHostPort(text)
	if err != nil {
		return named(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"), 0)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return Host{}, errMalformed
	}
	return named(name, uint16(number))
}

// OfURL returns the host that an http or https address leads to, with its port filled in.
func OfURL(address *url.URL) (Host, error) {
	port := address.Port()
	switch {
	case address.Scheme != "http" && address.Scheme != "https":
		return Host{}, errors.New("the address is not http or https")
	case port == "" && address.Scheme == "http":
		port = "80"
	case port == "":
		port = "443"
	}
	return Parse(net.JoinHostPort(address.Hostname(), port))
}

// named gives every spelling of a host one name. It converts other alphabets as net/http does before it dials.
func named(name string, port uint16) (Host, error) {
	if ip, err := netip.ParseAddr(name); err == nil && ip.Zone() == "" {
		return Host{ip.Unmap().String(), port}, nil
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		ascii, err := idna.Lookup.ToASCII(name)
		if err != nil {
			return Host{}, errMalformed
		}
		name = ascii
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	for label := range strings.SplitSeq(name, ".") {
		if label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return Host{}, errMalformed
		}
	}
	return Host{name, port}, nil
}

// String spells the host as an entry of a [List].
func (h Host) String() string {
	if h.Port == 0 {
		return h.Name
	}
	return net.JoinHostPort(h.Name, strconv.Itoa(int(h.Port)))
}

// Private reports whether the host is known, without a lookup, not to be on the internet.
func (h Host) Private() bool {
	ip, err := netip.ParseAddr(h.Name)
	return h.Name == localhost || err == nil && !public(ip)
}

// A List holds entries such as "example.com", "*.example.com" and "127.0.0.1:5432". An entry without a port stands for
// every port, and one with "*." for the subdomains alone.
type List []string

// Has reports whether some entry matches the host. A malformed entry matches nothing.
func (l List) Has(h Host) bool {
	return slices.ContainsFunc(l, func(text string) bool {
		e, err := parseEntry(text)
		return err == nil && e.matches(h)
	})
}

// CheckEntry says why text cannot be an entry of a [List].
func CheckEntry(text string) error {
	_, err := parseEntry(text)
	return err
}

type entry struct {
	Host
	subdomains bool
}

func parseEntry(text string) (entry, error) {
	text, subdomains := strings.CutPrefix(strings.TrimSpace(text), "*.")
	host, err := Parse(text)
	return entry{host, subdomains}, err
}

func (e entry) matches(h Host) bool {
	_, err := netip.ParseAddr(h.Name)
	isDomain := err != nil
	switch {
	case e.Port != 0 && e.Port != h.Port:
		return false
	case e.subdomains:
		return isDomain && strings.HasSuffix(h.Name, "."+e.Name)
	case e.Name == localhost:
		return h.Name == localhost || h.Name == "127.0.0.1" || h.Name == "::1"
	}
	return e.Name == h.Name
}
