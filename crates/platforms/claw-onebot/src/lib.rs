//! QQ for claw, through OneBot v11 implementations such as NapCat.
