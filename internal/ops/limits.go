package ops

import "whatsapp-channel/waclient"

// These sentences keep a result that covers only part of the phone from passing for
// all of it. Each is empty or starts with a space.

// limits says what a reading of the archive leaves out.
func (c *call) limits() string {
	if waclient.AwaitsHistory(c.Dir) {
		return c.scopeLimit() + " History is still arriving, so messages may be missing."
	}
	return c.scopeLimit()
}

// scopeLimit says what access.json keeps out of a result, for one chat or across chats.
func (c *call) scopeLimit() string {
	switch in := c.chat.Address; {
	case in.IsZero() && !c.scope.All:
		return " Chats that may not be read are left out; readChats in access.json says which may."
	case !in.IsZero() && !c.policy.KeepsAll(in) && c.policy.NeedsAddressing(in):
		return " Only what is addressed to Claude is stored of this chat, since it is not in readChats in access.json."
	}
	return ""
}

// linkLimit says that the archive may be behind the phone.
func (c *call) linkLimit() string {
	if c.Link != nil && c.Link.Status().Ready {
		return ""
	}
	return " WhatsApp is not connected, so the latest messages may be missing. See get_status."
}
