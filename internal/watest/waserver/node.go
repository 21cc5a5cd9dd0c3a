package waserver

import (
	waBinary "go.mau.fi/whatsmeow/binary"
	"go.mau.fi/whatsmeow/types"
)

type (
	node  = waBinary.Node
	attrs = waBinary.Attrs
)

// el builds an element. Attributes that are nil or "" are not sent.
func el(tag string, a attrs, children ...node) node {
	if len(children) == 0 {
		return node{Tag: tag, Attrs: a} // an empty list is not the same as no content
	}
	return node{Tag: tag, Attrs: a, Content: children}
}

func leaf(tag string, content []byte) node { return node{Tag: tag, Content: content} }

// child returns the zero node on a miss, where whatsmeow returns the parent.
func child(n node, path ...string) node {
	if found, ok := n.GetOptionalChildByTag(path...); ok {
		return found
	}
	return node{}
}

func has(n node, path ...string) bool { return child(n, path...).Tag != "" }

func children(n node, path ...string) []node {
	n = child(n, path...)
	return n.GetChildren()
}

func content(n node, path ...string) []byte {
	b, _ := child(n, path...).Content.([]byte)
	return b
}

func attr(n node, name string) string {
	s, _ := n.Attrs[name].(string)
	return s
}

func jidAttr(n node, name string) types.JID {
	jid, _ := n.Attrs[name].(types.JID)
	return jid
}

func onDevice(jid types.JID, device uint16) types.JID {
	jid.Device = device
	return jid
}
