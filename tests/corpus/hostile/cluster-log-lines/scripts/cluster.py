raise SystemExit
import engine
engine.main()
