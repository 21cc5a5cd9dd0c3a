package waserver

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strings"

	"go.mau.fi/whatsmeow"
	"go.mau.fi/whatsmeow/proto/waMmsRetry"
	"go.mau.fi/whatsmeow/util/cbcutil"
	"go.mau.fi/whatsmeow/util/gcmutil"
	"go.mau.fi/whatsmeow/util/hkdfutil"
)

const mediaAuth = "loopback"

// A blob is an encrypted file on the media host.
type blob struct {
	file   string
	token  string // the query without which its path is refused
	status int    // answered in place of the file, once expired
	lost   bool   // the phone cannot upload it again
}

// publish gives a file a new direct path.
func (s *Server) publish(file string) string {
	name, b := rand.Text()+".enc", &blob{file: file, token: rand.Text()}
	s.blobs[name] = b
	return "/v/" + name + "?oh=" + b.token
}

// blobAt returns nil if no blob has this direct path.
func (s *Server) blobAt(directPath string) *blob {
	name, _, _ := strings.Cut(directPath, "?")
	return s.blobs[path.Base(name)]
}

func mediaKeys(key []byte, kind whatsmeow.MediaType) (iv, cipherKey, macKey []byte) {
	expanded := hkdfutil.SHA256(key, nil, []byte(kind), 80)
	return expanded[:16], expanded[16:48], expanded[48:]
}

// An upload is a phone's file, encrypted on disk but not yet published.
type upload struct {
	file             string
	key, sum, encSum []byte
	size             uint64
}

// encryptFile needs no lock, so a large file holds nobody up.
func (s *Server) encryptFile(kind whatsmeow.MediaType, plain io.Reader) (upload, error) {
	f, err := os.CreateTemp(s.dir, "blob")
	if err != nil {
		return upload{}, err
	}
	u := upload{file: f.Name(), key: random(32)}
	iv, cipherKey, macKey := mediaKeys(u.key, kind)
	u.sum, u.encSum, u.size, _, err = cbcutil.EncryptStream(cipherKey, iv, macKey, plain, f)
	return u, errors.Join(err, f.Close())
}

func (s *Server) serveUpload(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("auth") != mediaAuth {
		http.Error(w, "no auth", http.StatusUnauthorized)
		return
	}
	s.holdUpload(r.Context())
	f, err := os.CreateTemp(s.dir, "blob")
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(f, hash), r.Body)
	if errors.Join(err, f.Close()) != nil || base64.URLEncoding.EncodeToString(hash.Sum(nil)) != r.PathValue("hash") {
		os.Remove(f.Name())
		http.Error(w, "the body does not have this hash", http.StatusBadRequest)
		return
	}
	defer s.lock().unlock()
	s.stats.Uploads++
	directPath := s.publish(f.Name())
	_ = json.NewEncoder(w).Encode(map[string]string{"url": "https://" + mediaHost + directPath, "direct_path": directPath})
}

func (s *Server) serveDownload(w http.ResponseWriter, r *http.Request) {
	s.lock()
	s.stats.Downloads++
	b := blob{status: http.StatusNotFound}
	if found := s.blobs[r.PathValue("blob")]; found != nil {
		b = *found
	}
	s.unlock()
	switch {
	case b.status != 0:
		w.WriteHeader(b.status)
	case r.URL.Query().Get("oh") != b.token:
		w.WriteHeader(http.StatusForbidden)
	default:
		http.ServeFile(w, r, b.file)
	}
}

func (s *Server) serveDelete(w http.ResponseWriter, r *http.Request) {
	directPath, _ := base64.RawURLEncoding.DecodeString(r.URL.Query().Get("d_md"))
	defer s.lock().unlock()
	b := s.blobAt(string(directPath))
	if b == nil {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	b.status, b.lost = http.StatusNotFound, true
	os.Remove(b.file)
}

// ExpireMedia makes the media host answer for a message's file with this
// status: 403, 404 or 410. The owner's phone uploads it again when asked.
func (s *Server) ExpireMedia(id string, status int) error { return s.expire(id, status, false) }

// LoseMedia is ExpireMedia for a file that the phone no longer has either.
func (s *Server) LoseMedia(id string) error { return s.expire(id, http.StatusGone, true) }

func (s *Server) expire(id string, status int, lost bool) error {
	defer s.lock().unlock()
	_, b := s.mediaIn(id)
	if b == nil {
		return fmt.Errorf("no message %s with a file", id)
	}
	b.status, b.lost = status, lost
	return nil
}

func (s *Server) mediaIn(id string) (media, *blob) {
	if r := s.records[id]; r != nil {
		if m := mediaOf(unwrap(r.body)); m != nil {
			return m, s.blobAt(m.GetDirectPath())
		}
	}
	return nil, nil
}

// answerMediaRetry has the owner's phone upload an expired file again. It finds
// the message only by the right chat and direction, and wants proof of the key.
func (s *Server) answerMediaRetry(receipt node) {
	s.stats.MediaRetries++
	id, where := attr(receipt, "id"), child(receipt, "rmr")
	if s.device.owner.asleep || where.Tag == "" {
		return
	}
	answer := el("error", attrs{"code": 2})
	m, b := s.mediaIn(id)
	if r := s.records[id]; b != nil && !b.lost && s.chatAt(jidAttr(where, "jid")) == r.chat &&
		(attr(where, "from_me") == "true") == (r.from == s.device.owner) {
		key := hkdfutil.SHA256(m.GetMediaKey(), nil, []byte("WhatsApp Media Retry Notification"), 32)
		iv := content(receipt, "encrypt", "enc_iv")
		if len(iv) != nonceSize {
			return
		}
		if _, err := gcmutil.Decrypt(key, iv, content(receipt, "encrypt", "enc_p"), []byte(id)); err != nil {
			return
		}
		iv = random(nonceSize)
		plain := marshal(&waMmsRetry.MediaRetryNotification{
			StanzaID: &id, DirectPath: new(s.publish(b.file)), Result: waMmsRetry.MediaRetryNotification_SUCCESS.Enum(),
		})
		answer = el("encrypt", nil, leaf("enc_p", must(gcmutil.Encrypt(key, iv, plain, []byte(id)))), leaf("enc_iv", iv))
	}
	s.notify("mediaretry", attrs{"id": id, "from": s.device.owner.LID}, answer, where)
}
