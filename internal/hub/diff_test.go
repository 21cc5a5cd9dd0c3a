package hub

import "testing"

func TestADiffIsAnsweredOnceByTheNextHolder(t *testing.T) {
	play(t, func(sc *scene) {
		sc.open("shop")
		sc.stop() // its steps go on, but git is not run
		sc.write(admin, "/diff")
		sc.begin()
		sc.wantTold(admin, "The changes in shop cannot be shown")
		sc.stop()
		sc.begin()
		sc.wantTold(admin)
	})
}
