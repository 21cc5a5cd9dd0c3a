package holder

import "whatsapp-channel/internal/grant"

// Remote returns a client that acts for a grant. It is no session, so nothing is queued for it.
func (n *Node) Remote(terms grant.Terms) *Client {
	c := n.Client(terms.Name + " (remote)") // prompts and the log name a caller by its project
	c.caller.Grant = &terms
	return c
}
