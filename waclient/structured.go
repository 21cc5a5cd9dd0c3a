package waclient

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"go.mau.fi/whatsmeow/proto/waE2E"

	"whatsapp-channel/internal/chat"
	"whatsapp-channel/internal/config"
)

// structured returns what the phone shows of a message that is made of parts. The
// result has neither text nor file if m is no such message, or shows nothing.
func structured(m *waE2E.Message) content {
	as := func(kind chat.Kind, parts ...string) content { return content{kind: kind, text: lines(parts...)} }
	switch {
	case m.TemplateMessage != nil:
		return template(m.TemplateMessage)
	case m.HighlyStructuredMessage != nil:
		return template(m.HighlyStructuredMessage.GetHydratedHsm())
	case m.InteractiveMessage != nil:
		return interactive(m.InteractiveMessage)
	case m.ButtonsMessage != nil:
		return buttons(m.ButtonsMessage)
	case m.ListMessage != nil:
		return list(m.ListMessage)
	case m.PlaceholderMessage != nil:
		return as(chat.Business, "WhatsApp shows this message only on the phone.")
	case m.RequestPhoneNumberMessage != nil:
		return as(chat.Business, "Asks for your phone number.")
	case m.ProductMessage != nil:
		return product(m.ProductMessage)

	case m.ButtonsResponseMessage != nil:
		return as(chat.Choice, m.ButtonsResponseMessage.GetSelectedDisplayText())
	case m.TemplateButtonReplyMessage != nil:
		return as(chat.Choice, m.TemplateButtonReplyMessage.GetSelectedDisplayText())
	case m.ListResponseMessage != nil:
		return as(chat.Choice, m.ListResponseMessage.GetTitle(), m.ListResponseMessage.GetDescription())
	case m.InteractiveResponseMessage != nil:
		return as(chat.Choice, m.InteractiveResponseMessage.GetBody().GetText())

	case m.EventMessage != nil:
		e := m.EventMessage
		return as(chat.Event, e.GetName(), when(e.GetStartTime(), e.GetEndTime(), e.GetIsCanceled()), place(e.GetLocation()), e.GetDescription(), e.GetJoinLink())
	case m.EventInviteMessage != nil:
		e := m.EventInviteMessage
		return as(chat.Event, e.GetEventTitle(), when(e.GetStartTime(), e.GetEndTime(), e.GetIsCanceled()), e.GetCaption(), e.GetCallLink())
	case m.ScheduledCallCreationMessage != nil:
		call := m.ScheduledCallCreationMessage
		return as(chat.Event, call.GetTitle(), when(call.GetScheduledTimestampMS()/1000, 0, false))

	case m.GroupInviteMessage != nil:
		return as(chat.Invite, m.GroupInviteMessage.GetGroupName(), m.GroupInviteMessage.GetCaption())
	case m.NewsletterAdminInviteMessage != nil:
		return as(chat.Invite, m.NewsletterAdminInviteMessage.GetNewsletterName(), m.NewsletterAdminInviteMessage.GetCaption())
	case m.NewsletterFollowerInviteMessageV2 != nil:
		return as(chat.Invite, m.NewsletterFollowerInviteMessageV2.GetNewsletterName(), m.NewsletterFollowerInviteMessageV2.GetCaption())

	case m.OrderMessage != nil:
		o := m.OrderMessage
		var items string
		if o.GetItemCount() > 0 {
			items = fmt.Sprint("Items: ", o.GetItemCount())
		}
		return as(chat.Order, o.GetOrderTitle(), items, price(float64(o.GetTotalAmount1000())/1000, o.GetTotalCurrencyCode()), o.GetMessage())
	case m.InvoiceMessage != nil:
		return invoice(m.InvoiceMessage)
	case m.RequestPaymentMessage != nil:
		p := m.RequestPaymentMessage
		amount := cmp.Or(money(p.GetAmount()), price(float64(p.GetAmount1000())/1000, p.GetCurrencyCodeIso4217()))
		return as(chat.Payment, words("Requested", amount), noteOf(p.GetNoteMessage()))
	case m.SendPaymentMessage != nil:
		return as(chat.Payment, "Sent", noteOf(m.SendPaymentMessage.GetNoteMessage()))
	case m.DeclinePaymentRequestMessage != nil:
		return as(chat.Payment, "Request declined")
	case m.CancelPaymentRequestMessage != nil:
		return as(chat.Payment, "Request cancelled")
	case m.PaymentInviteMessage != nil:
		return as(chat.Payment, "Invitation to use payments")
	case m.PaymentReminderMessage != nil:
		return as(chat.Payment, words("Reminder", money(m.PaymentReminderMessage.GetAmount())), m.PaymentReminderMessage.GetDescription())
	case m.SplitPaymentMessage != nil:
		return as(chat.Payment, words("Split", money(m.SplitPaymentMessage.GetTotalAmount())), m.SplitPaymentMessage.GetDescription())

	case m.PollResultSnapshotMessage != nil, m.PollResultSnapshotMessageV3 != nil:
		poll := cmp.Or(m.PollResultSnapshotMessage, m.PollResultSnapshotMessageV3)
		parts := []string{poll.GetName()}
		for _, option := range poll.GetPollVotes() {
			parts = append(parts, fmt.Sprintf("- %s: %d", option.GetOptionName(), option.GetOptionVoteCount()))
		}
		return as(chat.Poll, parts...)
	case m.StickerPackMessage != nil:
		pack := m.StickerPackMessage
		return as(chat.StickerPack, pack.GetName(), pack.GetPublisher(), pack.GetPackDescription(), pack.GetCaption())
	case m.MusicMessage != nil:
		song := m.MusicMessage.GetEmbeddedMusic()
		return as(chat.Music, song.GetTitle(), song.GetAuthor())
	case m.RichResponseMessage != nil:
		return as(chat.AIAnswer, richText(m.RichResponseMessage)...)
	case m.CallLogMesssage != nil:
		return as(chat.Call, callLine(m.CallLogMesssage))
	}
	return content{}
}

// A header is the top of a business's message, which may be a file or a place.
type header interface {
	GetImageMessage() *waE2E.ImageMessage
	GetVideoMessage() *waE2E.VideoMessage
	GetDocumentMessage() *waE2E.DocumentMessage
	GetLocationMessage() *waE2E.LocationMessage
}

func business(h header, parts ...string) content {
	c := contentOf(&waE2E.Message{ImageMessage: h.GetImageMessage(), VideoMessage: h.GetVideoMessage(), DocumentMessage: h.GetDocumentMessage()})
	return content{kind: chat.Business, text: lines(c.text, place(h.GetLocationMessage()), lines(parts...)), file: c.file}
}

func template(t *waE2E.TemplateMessage) content {
	if inner := t.GetInteractiveMessageTemplate(); inner != nil {
		return interactive(inner)
	}
	h := cmp.Or(t.GetHydratedTemplate(), t.GetHydratedFourRowTemplate())
	parts := []string{h.GetHydratedTitleText(), h.GetHydratedContentText(), h.GetHydratedFooterText()}
	for _, b := range h.GetHydratedButtons() {
		link, call := b.GetUrlButton(), b.GetCallButton()
		parts = append(parts, button(b.GetQuickReplyButton().GetDisplayText(), link.GetDisplayText(), link.GetURL(), call.GetDisplayText(), call.GetPhoneNumber()))
	}
	return business(h, parts...)
}

// interactive gives a carousel the text of all its cards, and the first file.
func interactive(m *waE2E.InteractiveMessage) content {
	h, item := m.GetHeader(), product(m.GetHeader().GetProductMessage())
	parts := []string{h.GetTitle(), h.GetSubtitle(), item.text, m.GetBody().GetText(), m.GetBloksWidget().GetFallback(), m.GetFooter().GetText()}
	for _, b := range m.GetNativeFlowMessage().GetButtons() {
		parts = append(parts, flowButton(b.GetButtonParamsJSON()))
	}
	file := item.file
	if audio := m.GetFooter().GetAudioMessage(); audio != nil {
		file = audio
	}
	for _, card := range m.GetCarouselMessage().GetCards() {
		card := &waE2E.InteractiveMessage{Header: card.Header, Body: card.Body, Footer: card.Footer,
			InteractiveMessage: &waE2E.InteractiveMessage_NativeFlowMessage_{NativeFlowMessage: card.GetNativeFlowMessage()}} // cards do not nest
		c := interactive(card)
		parts, file = append(parts, c.text), cmp.Or(file, c.file)
	}
	c := business(h, parts...)
	c.file = cmp.Or(c.file, file)
	return c
}

// flowButton reads a button that is described in JSON: a link, a number, a code to
// copy, a form or a menu.
func flowButton(params string) string {
	var b struct {
		Label    string `json:"display_text"`
		Form     string `json:"flow_cta"`
		Title    string `json:"title"`
		URL      string `json:"url"`
		Number   string `json:"phone_number"`
		Code     string `json:"copy_code"`
		Sections []struct {
			Title string
			Rows  []struct{ Header, Title, Description string }
		}
	}
	_ = json.Unmarshal([]byte(params), &b) // whatever could be read is shown
	parts := []string{button(cmp.Or(b.Label, b.Form, b.Title), b.URL, b.Number, b.Code)}
	for _, section := range b.Sections {
		parts = append(parts, section.Title)
		for _, row := range section.Rows {
			parts = append(parts, words("-", row.Header, row.Title, row.Description))
		}
	}
	return lines(parts...)
}

func buttons(m *waE2E.ButtonsMessage) content {
	parts := []string{m.GetText(), m.GetContentText(), m.GetFooterText()}
	for _, b := range m.GetButtons() {
		parts = append(parts, cmp.Or(flowButton(b.GetNativeFlowInfo().GetParamsJSON()), button(b.GetButtonText().GetDisplayText())))
	}
	return business(m, parts...)
}

func list(m *waE2E.ListMessage) content {
	parts := []string{m.GetTitle(), m.GetDescription(), m.GetFooterText(), button(m.GetButtonText())}
	for _, section := range m.GetSections() {
		parts = append(parts, section.GetTitle())
		for _, row := range section.GetRows() {
			parts = append(parts, words("-", row.GetTitle(), row.GetDescription()))
		}
	}
	for _, section := range m.GetProductListInfo().GetProductSections() {
		parts = append(parts, section.GetTitle())
	}
	return content{kind: chat.Business, text: lines(parts...)}
}

func product(m *waE2E.ProductMessage) content {
	p, catalog := m.GetProduct(), m.GetCatalog()
	cost := price(float64(cmp.Or(p.GetSalePriceAmount1000(), p.GetPriceAmount1000()))/1000, p.GetCurrencyCode())
	c := content{kind: chat.Product}
	c.text = lines(p.GetTitle(), cost, p.GetDescription(), p.GetURL(), catalog.GetTitle(), catalog.GetDescription(), m.GetBody(), m.GetFooter())
	if image := cmp.Or(p.GetProductImage(), catalog.GetCatalogImage()); image != nil {
		c.file = image
	}
	return c
}

func invoice(m *waE2E.InvoiceMessage) content {
	c := content{kind: chat.Order, text: m.GetNote()}
	switch {
	case m.AttachmentDirectPath == nil:
	case m.GetAttachmentType() == waE2E.InvoiceMessage_PDF:
		c.file = &waE2E.DocumentMessage{DirectPath: m.AttachmentDirectPath, Mimetype: m.AttachmentMimetype,
			MediaKey: m.AttachmentMediaKey, FileSHA256: m.AttachmentFileSHA256, FileEncSHA256: m.AttachmentFileEncSHA256}
	default:
		c.file = &waE2E.ImageMessage{DirectPath: m.AttachmentDirectPath, Mimetype: m.AttachmentMimetype,
			MediaKey: m.AttachmentMediaKey, FileSHA256: m.AttachmentFileSHA256, FileEncSHA256: m.AttachmentFileEncSHA256}
	}
	return c
}

func richText(m *waE2E.AIRichResponseMessage) (parts []string) {
	for _, part := range m.GetSubmessages() {
		var code strings.Builder
		for _, block := range part.GetCodeMetadata().GetCodeBlocks() {
			code.WriteString(block.GetCodeContent())
		}
		parts = append(parts, part.GetMessageText(), code.String())
		for _, row := range part.GetTableMetadata().GetRows() {
			parts = append(parts, strings.Join(row.GetItems(), " | "))
		}
	}
	return parts
}

func noteOf(m *waE2E.Message) string {
	return cmp.Or(m.GetConversation(), m.GetExtendedTextMessage().GetText())
}

func button(parts ...string) string {
	if label := words(parts...); label != "" {
		return "[" + label + "]"
	}
	return ""
}

func words(parts ...string) string {
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

// place leaves out the coordinates of a place that has only been named.
func place(l *waE2E.LocationMessage) string {
	var at string
	if l.GetDegreesLatitude() != 0 || l.GetDegreesLongitude() != 0 {
		at = coordinates(l.GetDegreesLatitude(), l.GetDegreesLongitude())
	}
	return lines(l.GetName(), l.GetAddress(), at)
}

// when gives the offset, since the text may be read in another zone.
func when(start, end int64, cancelled bool) string {
	var parts []string
	if cancelled {
		parts = append(parts, "Cancelled:")
	}
	const layout = "Mon 2006-01-02 15:04 -07:00"
	if start > 0 {
		parts = append(parts, config.Local(time.Unix(start, 0)).Format(layout))
	}
	if end > 0 {
		parts = append(parts, "until", config.Local(time.Unix(end, 0)).Format(layout))
	}
	return words(parts...)
}

func money(m *waE2E.Money) string {
	return price(float64(m.GetValue())/math.Max(float64(m.GetOffset()), 1), m.GetCurrencyCode())
}

func price(amount float64, currency string) string {
	if amount == 0 {
		return ""
	}
	return words(strconv.FormatFloat(amount, 'f', -1, 64), currency)
}
