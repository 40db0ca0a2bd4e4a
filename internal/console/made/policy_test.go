package made

import "testing"

func TestListedHosts(t *testing.T) {
	for host, want := range map[string]string{
		"API.example.com": "https://api.example.com", "example.com:443/": "https://example.com", "example.com:80": "https://example.com:80",
		"HTTP://orders:80": "http://orders", "http://[::1]:8000": "http://[::1]:8000",
		"": "", "*.example.com": "", "example.com/v1": "", "ftp://example.com": "", "me@example.com": "",
	} {
		p, err := NewPolicy([]string{host}, nil)
		if (err != nil) != (want == "") || err == nil && p.Origins[0] != want {
			t.Errorf("%q gives %v, %v; want %q", host, p.Origins, err, want)
		}
	}
}
