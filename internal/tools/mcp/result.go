package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxResult = 200 << 10

// render turns a result into text, and names what is not text.
func render(result *sdk.CallToolResult) string {
	var parts []string
	hasText := false
	for _, content := range result.Content {
		switch c := content.(type) {
		case *sdk.TextContent:
			parts, hasText = append(parts, c.Text), true
		case *sdk.ImageContent:
			parts = append(parts, notShown(c.MIMEType, c.Data))
		case *sdk.AudioContent:
			parts = append(parts, notShown(c.MIMEType, c.Data))
		case *sdk.ResourceLink:
			parts = append(parts, strings.TrimSpace(fmt.Sprintf("[%s](%s) %s", c.Name, c.URI, c.Description)))
		case *sdk.EmbeddedResource:
			if r := c.Resource; r != nil {
				parts = append(parts, r.URI+":", cmp.Or(r.Text, notShown(r.MIMEType, r.Blob)))
			}
		}
	}
	if !hasText && result.StructuredContent != nil {
		encoded, _ := json.Marshal(result.StructuredContent) // it was decoded from JSON
		parts = append(parts, string(encoded))
	}
	return capped(cmp.Or(strings.Join(parts, "\n"), "[No output.]"))
}

func notShown(kind string, data []byte) string {
	return fmt.Sprintf("[%d bytes of %s, not shown]", len(data), cmp.Or(kind, "data"))
}

func capped(text string) string {
	if len(text) <= maxResult {
		return text
	}
	return fmt.Sprintf("%s\n[Cut: %d bytes more.]", strings.ToValidUTF8(text[:maxResult], ""), len(text)-maxResult)
}
